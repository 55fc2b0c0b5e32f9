// RUN: gemcut-opt %s --gemcut-merge-linears | FileCheck %s

!row = tensor<?x32xf32>
!q4 = !gemcut.matrix<32x32, q4_0>
!f16 = !gemcut.matrix<32x32, f16>
!q5 = !gemcut.matrix<8x32, q5_1>
gemcut.weight @late from "late" : !f16

// CHECK-LABEL: func @projections_keep_their_order_encodings_and_widths(
// CHECK-NEXT:    %[[Y:.+]]:3 = gemcut.linear %arg0, %arg1, %arg2, %arg3 :
// CHECK-SAME:    -> (tensor<?x32xf32>, tensor<?x8xf32>, tensor<?x32xf32>)
// CHECK-NEXT:    return %[[Y]]#0, %[[Y]]#1, %[[Y]]#2
func.func @projections_keep_their_order_encodings_and_widths(%x: !row, %wq: !q4, %wk: !q5, %wv: !q4)
    -> (!row, tensor<?x8xf32>, !row) attributes {gemcut.fusions = ["linears"]} {
  %q = gemcut.linear %x, %wq : (!row, !q4) -> !row
  %k = gemcut.linear %x, %wk : (!row, !q5) -> tensor<?x8xf32>
  %v = gemcut.linear %x, %wv : (!row, !q4) -> !row
  return %q, %k, %v : !row, tensor<?x8xf32>, !row
}

// CHECK-LABEL: func @a_later_weight_moves_up_with_what_it_is_made_of(
// CHECK-NEXT:    %[[STORED:.+]] = gemcut.load @late
// CHECK-NEXT:    %[[UP:.+]] = gemcut.transpose %[[STORED]]
// CHECK-NEXT:    %[[Y:.+]]:2 = gemcut.linear %arg0, %arg1, %[[UP]]
// CHECK-NEXT:    %[[GATE:.+]] = gemcut.silu %[[Y]]#0
// CHECK-NEXT:    gemcut.mul %[[GATE]], %[[Y]]#1
func.func @a_later_weight_moves_up_with_what_it_is_made_of(%x: !row, %wg: !f16) -> !row {
  %a = gemcut.linear %x, %wg : (!row, !f16) -> !row
  %gate = gemcut.silu %a : !row
  %stored = gemcut.load @late : !f16
  %wu = gemcut.transpose %stored : !f16 -> !f16
  %up = gemcut.linear %x, %wu : (!row, !f16) -> !row
  %y = gemcut.mul %gate, %up : !row, !row
  return %y : !row
}

// CHECK-LABEL: func @a_profile_can_switch_it_off(
// CHECK-NEXT:    gemcut.linear %arg0, %arg1 :
// CHECK-NEXT:    gemcut.linear %arg0, %arg2 :
func.func @a_profile_can_switch_it_off(%x: !row, %a: !q4, %b: !q4) -> (!row, !row)
    attributes {gemcut.fusions = ["norms", "attention", "epilogues", "prologues"]} {
  %y = gemcut.linear %x, %a : (!row, !q4) -> !row
  %z = gemcut.linear %x, %b : (!row, !q4) -> !row
  return %y, %z : !row, !row
}

// CHECK-LABEL: func @float_and_quantized_projections_stay_apart(
// CHECK-NEXT:    gemcut.linear %arg0, %arg1 :
// CHECK-NEXT:    gemcut.linear %arg0, %arg2 :
func.func @float_and_quantized_projections_stay_apart(%x: !row, %a: !q4, %b: !f16) -> (!row, !row) {
  %y = gemcut.linear %x, %a : (!row, !q4) -> !row
  %z = gemcut.linear %x, %b : (!row, !f16) -> !row
  return %y, %z : !row, !row
}

// CHECK-LABEL: func @different_inputs_stay_apart(
// CHECK-NEXT:    gemcut.linear %arg0, %arg1 :
// CHECK-NEXT:    gemcut.linear %arg3, %arg2 :
func.func @different_inputs_stay_apart(%x: !row, %a: !q4, %b: !q4, %other: !row) -> (!row, !row) {
  %y = gemcut.linear %x, %a : (!row, !q4) -> !row
  %z = gemcut.linear %other, %b : (!row, !q4) -> !row
  return %y, %z : !row, !row
}

!choices = tensor<?x2xi32>
!stack = !gemcut.matrix<4x32x32, q4_0>
!chosen = tensor<?x2x32xf32>

// CHECK-LABEL: func @experts_merge_only_with_those_of_the_same_choices(
// CHECK-NEXT:    gemcut.linear %arg0, %arg1, %arg1 choosing %arg3
// CHECK-NEXT:    gemcut.linear %arg0, %arg1 choosing %arg4
// CHECK-NEXT:    gemcut.linear %arg0, %arg2 :
func.func @experts_merge_only_with_those_of_the_same_choices(%x: !row, %s: !stack, %w: !q4, %c: !choices, %d: !choices)
    -> (!chosen, !chosen, !row, !chosen) {
  %a = gemcut.linear %x, %s choosing %c : (!row, !stack choosing !choices) -> !chosen
  %b = gemcut.linear %x, %s choosing %d : (!row, !stack choosing !choices) -> !chosen
  %y = gemcut.linear %x, %w : (!row, !q4) -> !row
  %z = gemcut.linear %x, %s choosing %c : (!row, !stack choosing !choices) -> !chosen
  return %a, %b, %y, %z : !chosen, !chosen, !row, !chosen
}

// CHECK-LABEL: func @unscaled_integers_stay_apart_from_scaled_codes(
// CHECK-NEXT:    gemcut.linear %arg0, %arg1 :
// CHECK-NEXT:    gemcut.linear %arg0, %arg2 :
func.func @unscaled_integers_stay_apart_from_scaled_codes(%x: !row, %v: !q4, %w: !gemcut.matrix<32x32, i4>) -> (!row, !row) {
  %y = gemcut.linear %x, %v : (!row, !q4) -> !row
  %z = gemcut.linear %x, %w : (!row, !gemcut.matrix<32x32, i4>) -> !row
  return %y, %z : !row, !row
}
