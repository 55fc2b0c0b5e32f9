// RUN: gemcut-opt %s --gemcut-quantize-activations | FileCheck %s

!row = tensor<?x32xf32>
!q4 = !gemcut.matrix<32x32, q4_0>
!f16 = !gemcut.matrix<32x32, f16>

// CHECK-LABEL: func @an_input_is_rounded_once_beside_its_producer(
// CHECK-NEXT:    %[[A:.+]] = gemcut.silu
// CHECK-NEXT:    %[[Q:.+]] = gemcut.quantize %[[A]] : tensor<?x32xf32> -> tensor<?x32x!gemcut.q8>
// CHECK-NEXT:    gemcut.tanh %[[A]]
// CHECK-NEXT:    gemcut.linear %[[Q]], %arg1
// CHECK-NEXT:    gemcut.linear %[[Q]], %arg2
func.func @an_input_is_rounded_once_beside_its_producer(%x: !row, %v: !q4, %w: !q4) -> (!row, !row, !row) {
  %a = gemcut.silu %x : !row
  %b = gemcut.tanh %a : !row
  %y = gemcut.linear %a, %v : (!row, !q4) -> !row
  %z = gemcut.linear %a, %w : (!row, !q4) -> !row
  return %y, %z, %b : !row, !row, !row
}

// CHECK-LABEL: func @a_rotation_may_allow_one_scale_on_the_cpu(
// CHECK:         gemcut.quantize {{.*}}x!gemcut.q8_row>
// CHECK:         gemcut.quantize {{.*}}x!gemcut.q8>
// CHECK:         gemcut.quantize {{.*}}on_gpu{{.*}}x!gemcut.q8>
func.func @a_rotation_may_allow_one_scale_on_the_cpu(%x: !row, %w: !q4) -> (!row, !row, !row) {
  %a = gemcut.hadamard %x one_scale : !row
  %b = gemcut.hadamard %x : !row
  %u = gemcut.linear %a, %w : (!row, !q4) -> !row
  %v = gemcut.linear %b, %w : (!row, !q4) -> !row
  %y = gemcut.linear %a, %w {gemcut.on_gpu} : (!row, !q4) -> !row
  return %u, %v, %y : !row, !row, !row
}

// CHECK-LABEL: func @wanted_rows_stay_wanted(
// CHECK-NEXT:    gemcut.quantize %arg0 : {{.*}} -> tensor<?x32x!gemcut.q8, #gemcut.wanted>
func.func @wanted_rows_stay_wanted(%x: tensor<?x32xf32, #gemcut.wanted>, %w: !q4) -> tensor<?x32xf32, #gemcut.wanted>
    attributes {gemcut.activations = "int8"} {
  %y = gemcut.linear %x, %w : (tensor<?x32xf32, #gemcut.wanted>, !q4) -> tensor<?x32xf32, #gemcut.wanted>
  return %y : tensor<?x32xf32, #gemcut.wanted>
}

// CHECK-LABEL: func @a_profile_can_ask_for_f32(
// CHECK-NOT:     gemcut.quantize
func.func @a_profile_can_ask_for_f32(%x: !row, %w: !q4) -> !row attributes {gemcut.activations = "f32"} {
  %y = gemcut.linear %x, %w : (!row, !q4) -> !row
  return %y : !row
}

// CHECK-LABEL: func @float_weights_take_f32(
// CHECK-NOT:     gemcut.quantize
func.func @float_weights_take_f32(%x: !row, %w: !f16) -> !row {
  %y = gemcut.linear %x, %w : (!row, !f16) -> !row
  return %y : !row
}

// CHECK-LABEL: func @one_float_projection_keeps_the_input_f32(
// CHECK-NOT:     gemcut.quantize
func.func @one_float_projection_keeps_the_input_f32(%x: !row, %v: !q4, %w: !f16) -> (!row, !row) {
  %y, %z = gemcut.linear %x, %v, %w : (!row, !q4, !f16) -> (!row, !row)
  return %y, %z : !row, !row
}

// CHECK-LABEL: func @rounded_rows_are_not_rounded_again(
// CHECK-NOT:     gemcut.quantize
func.func @rounded_rows_are_not_rounded_again(%x: tensor<?x32x!gemcut.q8>, %w: !q4) -> !row {
  %y = gemcut.linear %x, %w : (tensor<?x32x!gemcut.q8>, !q4) -> !row
  return %y : !row
}

!i2 = !gemcut.matrix<32x32, i2>

// CHECK-LABEL: func @rows_that_the_model_has_rounded_are_narrowed_unchanged(
// CHECK:         %[[CODES:.+]] = gemcut.quantize {{.*}} -> tensor<?x32xi8>
// CHECK-NEXT:    gemcut.linear %[[CODES]]
func.func @rows_that_the_model_has_rounded_are_narrowed_unchanged(%x: !row, %step: tensor<1xf32>, %w: !i2) -> !row {
  %codes = gemcut.round_div %x, %step : !row, tensor<1xf32>
  %y = gemcut.linear %codes, %w : (!row, !i2) -> !row
  return %y : !row
}

// CHECK-LABEL: func @they_are_never_rounded_again(
// CHECK-NOT:     gemcut.quantize
func.func @they_are_never_rounded_again(%x: !row, %step: tensor<1xf32>, %w: !q4) -> !row {
  %codes = gemcut.round_div %x, %step : !row, tensor<1xf32>
  %y = gemcut.linear %codes, %w : (!row, !q4) -> !row
  return %y : !row
}

!wide = tensor<?x131072xf32>
!i8 = !gemcut.matrix<32x131072, i8>

// CHECK-LABEL: func @nor_narrowed_if_their_sum_could_overflow(
// CHECK-NOT:     gemcut.quantize
func.func @nor_narrowed_if_their_sum_could_overflow(%x: !wide, %step: tensor<1xf32>, %w: !i8) -> !row {
  %codes = gemcut.round_div %x, %step : !wide, tensor<1xf32>
  %y = gemcut.linear %codes, %w : (!wide, !i8) -> !row
  return %y : !row
}

// CHECK-LABEL: func @other_rows_take_scales_against_unscaled_weights_too(
// CHECK-NEXT:    gemcut.quantize {{.*}} -> tensor<?x32x!gemcut.q8>
func.func @other_rows_take_scales_against_unscaled_weights_too(%x: !row, %w: !i2) -> !row {
  %y = gemcut.linear %x, %w : (!row, !i2) -> !row
  return %y : !row
}

// CHECK-LABEL: func @no_error_is_added_ahead_of_the_models_own_rounding(
// CHECK-NEXT:    gemcut.linear
// CHECK-NEXT:    gemcut.round_div
func.func @no_error_is_added_ahead_of_the_models_own_rounding(%x: !row, %step: tensor<1xf32>, %w: !i2) -> !row {
  %y = gemcut.linear %x, %w : (!row, !i2) -> !row
  %codes = gemcut.round_div %y, %step : !row, tensor<1xf32>
  return %codes : !row
}

// CHECK-LABEL: func @fp8_weights_take_f32_rows(
// CHECK-NOT:     gemcut.quantize
func.func @fp8_weights_take_f32_rows(%x: tensor<?x128xf32>, %w: !gemcut.matrix<32x128, f8_128>) -> !row {
  %y = gemcut.linear %x, %w : (tensor<?x128xf32>, !gemcut.matrix<32x128, f8_128>) -> !row
  return %y : !row
}
