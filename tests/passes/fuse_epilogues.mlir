// RUN: gemcut-opt %s --gemcut-fuse-epilogues | FileCheck %s

!row = tensor<?x32xf32>
!one = tensor<?x1xf32>
!q8 = tensor<?x32x!gemcut.q8>
!w = !gemcut.matrix<32x32, f16>
gemcut.weight @bias from "bias" : !gemcut.matrix<1x32, f32>

// CHECK-LABEL: func @a_bias_and_a_residual_join(
// CHECK-NEXT:    %[[BIAS:.+]] = gemcut.load @bias
// CHECK-NEXT:    %[[F:.+]] = gemcut.fused {
// CHECK-NEXT:      %[[A:.+]] = gemcut.linear
// CHECK-NEXT:      %[[B:.+]] = gemcut.add %[[A]], %[[BIAS]]
// CHECK-NEXT:      %[[Y:.+]] = gemcut.add %arg0, %[[B]]
// CHECK-NEXT:      gemcut.yield %[[Y]] :
// CHECK:         return %[[F]]
func.func @a_bias_and_a_residual_join(%x: !row, %w: !w) -> !row attributes {gemcut.fusions = ["epilogues"]} {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %bias = gemcut.load @bias : tensor<32xf32>
  %b = gemcut.add %a, %bias : !row, tensor<32xf32>
  %y = gemcut.add %x, %b : !row, !row
  return %y : !row
}

// CHECK-LABEL: func @one_scale_for_the_row_needs_more_than_a_tile(
// CHECK-NOT:     gemcut.fused
func.func @one_scale_for_the_row_needs_more_than_a_tile(%x: !row, %w: !w) -> tensor<?x32x!gemcut.q8_row> {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.quantize %a : !row -> tensor<?x32x!gemcut.q8_row>
  return %y : tensor<?x32x!gemcut.q8_row>
}

// CHECK-LABEL: func @a_gated_product_and_its_rounding_join(
// CHECK-NEXT:    gemcut.fused {
// CHECK-NEXT:      gemcut.linear
// CHECK-NEXT:      gemcut.gelu_tanh
// CHECK-NEXT:      gemcut.mul
// CHECK-NEXT:      %[[Y:.+]] = gemcut.quantize
// CHECK-NEXT:      gemcut.yield %[[Y]] :
func.func @a_gated_product_and_its_rounding_join(%x: !row, %w: !w) -> !q8 {
  %a, %up = gemcut.linear %x, %w, %w : (!row, !w, !w) -> (!row, !row)
  %gate = gemcut.gelu_tanh %a : !row
  %b = gemcut.mul %gate, %up : !row, !row
  %y = gemcut.quantize %b : !row -> !q8
  return %y : !q8
}

// CHECK-LABEL: func @an_intermediate_that_is_needed_elsewhere_is_a_result(
// CHECK-NEXT:    %[[F:.+]]:2 = gemcut.fused {
// CHECK-NEXT:      %[[A:.+]] = gemcut.linear
// CHECK-NEXT:      %[[Y:.+]] = gemcut.silu %[[A]]
// CHECK-NEXT:      gemcut.yield %[[A]], %[[Y]] :
// CHECK:         return %[[F]]#1, %[[F]]#0
func.func @an_intermediate_that_is_needed_elsewhere_is_a_result(%x: !row, %w: !w) -> (!row, !row) {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.silu %a : !row
  return %y, %a : !row, !row
}

// CHECK-LABEL: func @a_sum_of_two_linears_joins_the_later(
// CHECK-NEXT:    %[[A:.+]] = gemcut.linear %arg0
// CHECK-NEXT:    gemcut.fused {
// CHECK-NEXT:      %[[B:.+]] = gemcut.linear %arg2
// CHECK-NEXT:      gemcut.add %[[A]], %[[B]]
func.func @a_sum_of_two_linears_joins_the_later(%x: !row, %w: !w, %z: !row) -> !row {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %b = gemcut.linear %z, %w : (!row, !w) -> !row
  %y = gemcut.add %a, %b : !row, !row
  return %y : !row
}

// CHECK-LABEL: func @a_profile_can_switch_it_off(
// CHECK-NOT:     gemcut.fused
func.func @a_profile_can_switch_it_off(%x: !row, %w: !w) -> !row
    attributes {gemcut.fusions = ["norms", "attention", "linears", "prologues"]} {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.silu %a : !row
  return %y : !row
}

// CHECK-LABEL: func @a_norm_needs_the_whole_row(
// CHECK-NOT:     gemcut.fused
func.func @a_norm_needs_the_whole_row(%x: !row, %w: !w, %gain: tensor<32xf32>) -> !row {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.rms_norm %a, %gain eps 0.5 : !row, tensor<32xf32>
  return %y : !row
}

// CHECK-LABEL: func @a_factor_for_each_row_joins(
// CHECK-NEXT:    gemcut.fused
// CHECK-NEXT:      gemcut.linear
// CHECK-NEXT:      gemcut.mul
func.func @a_factor_for_each_row_joins(%x: !row, %w: !w, %factor: !one) -> !row {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.mul %a, %factor : !row, !one
  return %y : !row
}

// CHECK-LABEL: func @an_operand_that_is_computed_later_does_not_join(
// CHECK-NOT:     gemcut.fused
func.func @an_operand_that_is_computed_later_does_not_join(%x: !row, %w: !w) -> !row {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %b = gemcut.silu %x : !row
  %y = gemcut.add %a, %b : !row, !row
  return %y : !row
}

// CHECK-LABEL: func @an_op_on_other_values_does_not_join(
// CHECK-NOT:     gemcut.fused
func.func @an_op_on_other_values_does_not_join(%x: !row, %w: !w) -> (!row, !row) {
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.silu %x : !row
  return %y, %a : !row, !row
}

!slot = tensor<?x1xi32>
!low = tensor<?x1x4xf32>
!b = !gemcut.matrix<9x32x4, f16>
gemcut.weight @q.lora_b.weight from "q.lora_b.weight" : !b

// CHECK-LABEL: func @an_adapters_update_joins_the_linear_that_it_is_added_to(
// CHECK-NEXT:    gemcut.load
// CHECK-NEXT:    gemcut.fused {
// CHECK-NEXT:      %[[BASE:.+]] = gemcut.linear %arg0
// CHECK-NEXT:      gemcut.linear %arg2, {{.*}} choosing
// CHECK-NEXT:      %[[UPDATE:.+]] = gemcut.reshape
// CHECK-NEXT:      gemcut.add %[[BASE]], %[[UPDATE]]
func.func @an_adapters_update_joins_the_linear_that_it_is_added_to(%x: !row, %w: !w, %low: !low, %slot: !slot) -> !row {
  %b = gemcut.load @q.lora_b.weight : !b
  %up = gemcut.linear %low, %b choosing %slot : (!low, !b choosing !slot) -> tensor<?x1x32xf32>
  %update = gemcut.reshape %up : tensor<?x1x32xf32> -> !row
  %a = gemcut.linear %x, %w : (!row, !w) -> !row
  %y = gemcut.add %a, %update : !row, !row
  return %y : !row
}
