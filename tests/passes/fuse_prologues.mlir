// RUN: gemcut-opt %s --gemcut-fuse-prologues | FileCheck %s

!ids = tensor<?xi32>
!row = tensor<?x32xf32>
!few = tensor<?x32xf32, #gemcut.wanted>
!heads = tensor<?x1x32xf32>
!scores = tensor<?x1x?xf32>
!q8 = tensor<?x32x!gemcut.q8>
!w = !gemcut.matrix<32x32, f16>
!cache = !gemcut.cache<1x32xf16>
gemcut.weight @gain from "gain" : !gemcut.matrix<1x32, f32>

// CHECK-LABEL: func @a_residual_its_norm_and_its_rounding_join(
// CHECK-NEXT:    %[[GAIN:.+]] = gemcut.load @gain
// CHECK-NEXT:    %[[F:.+]]:2 = gemcut.fused {
// CHECK-NEXT:      %[[SUM:.+]] = gemcut.add
// CHECK-NEXT:      %[[NORM:.+]] = gemcut.rms_norm %[[SUM]], %[[GAIN]]
// CHECK-NEXT:      %[[Y:.+]] = gemcut.quantize %[[NORM]]
// CHECK-NEXT:      gemcut.yield %[[SUM]], %[[Y]] :
// CHECK:         return %[[F]]#0, %[[F]]#1
func.func @a_residual_its_norm_and_its_rounding_join(%x: !row, %z: !row) -> (!row, !q8)
    attributes {gemcut.fusions = ["prologues"]} {
  %sum = gemcut.add %x, %z : !row, !row
  %gain = gemcut.load @gain : tensor<32xf32>
  %norm = gemcut.rms_norm %sum, %gain eps 0.5 : !row, tensor<32xf32>
  %y = gemcut.quantize %norm : !row -> !q8
  return %sum, %y : !row, !q8
}

// CHECK-LABEL: func @rope_and_the_write_join_ahead_of_attention(
// CHECK-NEXT:    %[[F:.+]]:2 = gemcut.fused {
// CHECK-NEXT:      gemcut.reshape
// CHECK-NEXT:      %[[K:.+]] = gemcut.rope
// CHECK-NEXT:      %[[NEXT:.+]] = gemcut.cache_write
// CHECK-NEXT:      gemcut.yield %[[K]], %[[NEXT]] :
// CHECK:         gemcut.attention %[[F]]#0, %[[F]]#1
func.func @rope_and_the_write_join_ahead_of_attention(%x: !row, %angles: !row, %c: !cache, %p: !ids) -> !heads {
  %v = gemcut.reshape %x : !row -> !heads
  %k = gemcut.rope %v, %angles : !heads, !row
  %next = gemcut.cache_write %c, %k, %v at %p, %p : !cache, !heads, !ids
  %y = gemcut.attention %k, %next at %p, %p scale 1.0 : !heads, !cache, !ids
  return %y : !heads
}

// CHECK-LABEL: func @wanted_rows_start_a_new_group(
// CHECK-NEXT:    gemcut.fused {
// CHECK-NEXT:      gemcut.silu
// CHECK-NEXT:      gemcut.tanh
// CHECK-NEXT:      gemcut.yield
// CHECK:         gemcut.fused {
// CHECK-NEXT:      gemcut.select_rows
// CHECK-NEXT:      gemcut.gelu_tanh
func.func @wanted_rows_start_a_new_group(%x: !row, %wanted: tensor<?xi32, #gemcut.wanted>) -> !few {
  %a = gemcut.silu %x : !row
  %b = gemcut.tanh %a : !row
  %c = gemcut.select_rows %b[%wanted] : !row, tensor<?xi32, #gemcut.wanted> -> !few
  %y = gemcut.gelu_tanh %c : !few
  return %y : !few
}

// CHECK-LABEL: func @a_profile_can_switch_it_off(
// CHECK-NOT:     gemcut.fused
func.func @a_profile_can_switch_it_off(%x: !row) -> !row
    attributes {gemcut.fusions = ["norms", "attention", "linears", "epilogues"]} {
  %a = gemcut.silu %x : !row
  %y = gemcut.tanh %a : !row
  return %y : !row
}

// CHECK-LABEL: func @a_linear_ends_a_group(
// CHECK-NOT:     gemcut.fused
func.func @a_linear_ends_a_group(%x: !row, %w: !w) -> !row {
  %a = gemcut.silu %x : !row
  %b = gemcut.linear %a, %w : (!row, !w) -> !row
  %y = gemcut.tanh %b : !row
  return %y : !row
}

// CHECK-LABEL: func @one_op_and_a_reshape_need_no_group(
// CHECK-NOT:     gemcut.fused
func.func @one_op_and_a_reshape_need_no_group(%x: !row) -> !heads {
  %a = gemcut.silu %x : !row
  %y = gemcut.reshape %a : !row -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @scores_do_not_join(
// CHECK-NOT:     gemcut.fused
func.func @scores_do_not_join(%x: !scores) -> !scores {
  %a = gemcut.silu %x : !scores
  %y = gemcut.tanh %a : !scores
  return %y : !scores
}

// CHECK-LABEL: func @taking_a_head_stays_alone(
// CHECK-NOT:     gemcut.fused
func.func @taking_a_head_stays_alone(%x: !heads) -> !row {
  %head = gemcut.take_head 0 of %x : !heads -> !row
  %y = gemcut.silu %head : !row
  return %y : !row
}

// CHECK-LABEL: func @taking_a_coefficient_joins_its_reader(
// CHECK:         gemcut.fused
// CHECK-NEXT:      gemcut.take_head 2
// CHECK-NEXT:      gemcut.mul
func.func @taking_a_coefficient_joins_its_reader(%x: !row, %all: tensor<?x4x1xf32>) -> !row {
  %one = gemcut.take_head 2 of %all : tensor<?x4x1xf32> -> tensor<?x1xf32>
  %y = gemcut.mul %x, %one : !row, tensor<?x1xf32>
  return %y : !row
}
