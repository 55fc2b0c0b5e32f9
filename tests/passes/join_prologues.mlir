// RUN: gemcut-opt %s --gemcut-place-ops --gemcut-join-prologues | FileCheck %s

!row = tensor<?x32xf32>
!w = !gemcut.matrix<32x32, f16>

module attributes {gemcut.gpu = {}} {
  // CHECK-LABEL: func @a_linear_prepares_its_input_and_keeps_it(
  // CHECK-NEXT:    gemcut.fused
  // CHECK-NEXT:      %[[NORM:.+]] = gemcut.rms_norm
  // CHECK-NEXT:      %[[Y:.+]] = gemcut.linear %[[NORM]]
  // CHECK-NEXT:      gemcut.yield %[[NORM]], %[[Y]] :
  func.func @a_linear_prepares_its_input_and_keeps_it(%x: !row, %w: !w) -> !row {
    %norm = gemcut.rms_norm %x eps 0.5 : !row
    %y = gemcut.linear %norm, %w : (!row, !w) -> !row
    return %y : !row
  }

  // CHECK-LABEL: func @a_head_has_too_many_workgroups_to_repeat_it(
  // CHECK-NOT:     gemcut.fused
  func.func @a_head_has_too_many_workgroups_to_repeat_it(%x: !row, %w: !gemcut.matrix<65536x32, f16>)
      -> tensor<?x65536xf32> {
    %norm = gemcut.rms_norm %x eps 0.5 : !row
    %y = gemcut.linear %norm, %w : (!row, !gemcut.matrix<65536x32, f16>) -> tensor<?x65536xf32>
    return %y : tensor<?x65536xf32>
  }

  // CHECK-LABEL: func @an_earlier_reader_keeps_them_apart(
  // CHECK-NOT:     gemcut.fused
  func.func @an_earlier_reader_keeps_them_apart(%x: !row, %w: !w) -> (!row, !row) {
    %norm = gemcut.rms_norm %x eps 0.5 : !row
    %sum = gemcut.add %norm, %x : !row, !row
    %y = gemcut.linear %norm, %w : (!row, !w) -> !row
    return %sum, %y : !row, !row
  }
}
