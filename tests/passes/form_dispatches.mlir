// RUN: gemcut-opt %s --gemcut-form-dispatches --split-input-file | FileCheck %s

!row = tensor<?x4xf32>

// CHECK-LABEL: func @a_group_becomes_a_kernel_that_takes_each_input_once(
// CHECK-NEXT:    %[[Y:.+]]:2 = gemcut.dispatch @silu.mul(%arg1, %arg0)
// CHECK-NEXT:    return %[[Y]]#0, %[[Y]]#1
// CHECK:       func private @silu.mul(
// CHECK-NEXT:    %[[A:.+]] = gemcut.silu %arg0
// CHECK-NEXT:    %[[B:.+]] = gemcut.mul %[[A]], %arg1
// CHECK-NEXT:    %[[C:.+]] = gemcut.mul %[[B]], %arg0
// CHECK-NEXT:    return %[[C]], %[[A]]
func.func @a_group_becomes_a_kernel_that_takes_each_input_once(%z: !row, %x: !row) -> (!row, !row) {
  %y:2 = gemcut.fused {
    %a = gemcut.silu %x : !row
    %b = gemcut.mul %a, %z : !row, !row
    %c = gemcut.mul %b, %x : !row, !row
    gemcut.yield %c, %a : !row, !row
  } : !row, !row
  return %y#0, %y#1 : !row, !row
}

// -----

!row = tensor<?x4xf32>

// CHECK-LABEL: func @equal_ops_share_a_kernel(
// CHECK-NEXT:    %[[A:.+]] = gemcut.dispatch @tanh(%arg0)
// CHECK-NEXT:    gemcut.dispatch @tanh(%[[A]])
func.func @equal_ops_share_a_kernel(%x: !row) -> !row {
  %a = gemcut.tanh %x : !row loc("layers.0")
  %y = gemcut.tanh %a : !row loc("layers.1")
  return %y : !row
}

// CHECK-LABEL: func @entry_points_share_kernels(
// CHECK-NEXT:    gemcut.dispatch @tanh(%arg0)
// CHECK:       func private @tanh(
// CHECK-NOT:   func private
func.func @entry_points_share_kernels(%x: !row) -> !row {
  %y = gemcut.tanh %x : !row
  return %y : !row
}

// -----

!row = tensor<?x4xf32>
!wide = tensor<?x8xf32>

// CHECK-LABEL: func @another_amount_or_width_needs_another_kernel(
// CHECK-NEXT:    gemcut.dispatch @scale(%arg0)
// CHECK-NEXT:    gemcut.dispatch @[[THRICE:scale_[0-9]+]](
// CHECK-NEXT:    gemcut.dispatch @[[WIDE:scale_[0-9]+]](%arg1)
// CHECK:       func private @[[THRICE]](
// CHECK-NEXT:    by 3.0
// CHECK:       func private @[[WIDE]](%arg0: tensor<?x8xf32>)
func.func @another_amount_or_width_needs_another_kernel(%x: !row, %w: !wide) -> (!row, !wide) {
  %a = gemcut.scale %x by 2.0 : !row
  %y = gemcut.scale %a by 3.0 : !row
  %z = gemcut.scale %w by 2.0 : !wide
  return %y, %z : !row, !wide
}

// -----

!row = tensor<?x4xf32>

// CHECK-LABEL: func @swapped_operands_need_another_kernel(
// CHECK-NEXT:    gemcut.dispatch @silu.sub(%arg0)
// CHECK-NEXT:    gemcut.dispatch @silu.sub_{{[0-9]+}}(%arg0)
func.func @swapped_operands_need_another_kernel(%x: !row) -> (!row, !row) {
  %y = gemcut.fused {
    %a = gemcut.silu %x : !row
    %b = gemcut.sub %a, %x : !row, !row
    gemcut.yield %b : !row
  } : !row
  %z = gemcut.fused {
    %a = gemcut.silu %x : !row
    %b = gemcut.sub %x, %a : !row, !row
    gemcut.yield %b : !row
  } : !row
  return %y, %z : !row, !row
}

// -----

!row = tensor<?x2xf32>
func.func private @kernel(!row, tensor<2xf32>) -> !row

// CHECK-LABEL: func @weights_reshapes_and_dispatches_need_no_kernel(
// CHECK-NEXT:    gemcut.constant
// CHECK-NEXT:    gemcut.shift
// CHECK-NEXT:    gemcut.reshape
// CHECK-NEXT:    gemcut.dispatch @kernel(
// CHECK-NOT:   func private
func.func @weights_reshapes_and_dispatches_need_no_kernel(%x: tensor<?x1x2xf32>) -> !row {
  %offset = gemcut.constant [0.5, 0.25] : tensor<2xf32>
  %gain = gemcut.shift %offset by 1.0 : tensor<2xf32>
  %flat = gemcut.reshape %x : tensor<?x1x2xf32> -> !row
  %y = gemcut.dispatch @kernel(%flat, %gain) : (!row, tensor<2xf32>) -> !row
  return %y : !row
}
