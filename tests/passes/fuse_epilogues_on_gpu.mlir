// RUN: gemcut-opt %s --gemcut-place-ops --gemcut-fuse-epilogues | FileCheck %s

!row = tensor<?x1024xf32>

module attributes {gemcut.gpu = {}} {
  // CHECK-LABEL: func @a_wide_matrix_quantizes_its_outputs(
  // CHECK-NEXT:    gemcut.fused
  // CHECK-NEXT:      gemcut.linear
  // CHECK-NEXT:      gemcut.quantize
  func.func @a_wide_matrix_quantizes_its_outputs(%x: !row, %w: !gemcut.matrix<4096x1024, f16>) -> tensor<?x4096x!gemcut.q8> {
    %a = gemcut.linear %x, %w : (!row, !gemcut.matrix<4096x1024, f16>) -> tensor<?x4096xf32>
    %y = gemcut.quantize %a : tensor<?x4096xf32> -> tensor<?x4096x!gemcut.q8>
    return %y : tensor<?x4096x!gemcut.q8>
  }

  // CHECK-LABEL: func @a_rotation_joins_with_its_quantize(
  // CHECK-NEXT:    gemcut.fused
  // CHECK-NEXT:      gemcut.linear
  // CHECK-NEXT:      gemcut.hadamard
  // CHECK-NEXT:      gemcut.quantize
  func.func @a_rotation_joins_with_its_quantize(%x: !row, %w: !gemcut.matrix<64x1024, f16>) -> tensor<?x64x!gemcut.q8> {
    %a = gemcut.linear %x, %w : (!row, !gemcut.matrix<64x1024, f16>) -> tensor<?x64xf32>
    %b = gemcut.hadamard %a : tensor<?x64xf32>
    %y = gemcut.quantize %b : tensor<?x64xf32> -> tensor<?x64x!gemcut.q8>
    return %y : tensor<?x64x!gemcut.q8>
  }

  // CHECK-LABEL: func @a_rotation_alone_does_not_join(
  // CHECK-NOT:     gemcut.fused
  func.func @a_rotation_alone_does_not_join(%x: !row, %w: !gemcut.matrix<64x1024, f16>) -> tensor<?x64xf32> {
    %a = gemcut.linear %x, %w : (!row, !gemcut.matrix<64x1024, f16>) -> tensor<?x64xf32>
    %y = gemcut.hadamard %a : tensor<?x64xf32>
    return %y : tensor<?x64xf32>
  }

  // CHECK-LABEL: func @a_narrow_one_would_have_too_few_workgroups(
  // CHECK-NOT:     gemcut.fused
  func.func @a_narrow_one_would_have_too_few_workgroups(%x: !row, %w: !gemcut.matrix<2048x1024, f16>) -> tensor<?x2048x!gemcut.q8> {
    %a = gemcut.linear %x, %w : (!row, !gemcut.matrix<2048x1024, f16>) -> tensor<?x2048xf32>
    %y = gemcut.quantize %a : tensor<?x2048xf32> -> tensor<?x2048x!gemcut.q8>
    return %y : tensor<?x2048x!gemcut.q8>
  }
}
