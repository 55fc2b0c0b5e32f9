// RUN: gemcut-opt %s --gemcut-fuse-norms | FileCheck %s

!row = tensor<?x4xf32>
!one = tensor<?x1xf32>
!vector = tensor<4xf32>

// CHECK-LABEL: func @six_ops_become_an_rms_norm(
// CHECK-NEXT:    %[[Y:.+]] = gemcut.rms_norm %arg0, %arg1 eps 5.000000e-01
// CHECK-NEXT:    return %[[Y]]
func.func @six_ops_become_an_rms_norm(%x: !row, %gain: !vector) -> !row attributes {gemcut.fusions = ["norms"]} {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @each_head_may_have_its_own_norm(
// CHECK-NEXT:    %[[Y:.+]] = gemcut.rms_norm %arg0, %arg1 eps 5.000000e-01
// CHECK-NEXT:    return %[[Y]]
func.func @each_head_may_have_its_own_norm(%x: tensor<?x3x4xf32>, %gain: !vector) -> tensor<?x3x4xf32> {
  %square = gemcut.mul %x, %x : tensor<?x3x4xf32>, tensor<?x3x4xf32>
  %mean = gemcut.mean %square : tensor<?x3x4xf32> -> tensor<?x3x1xf32>
  %guarded = gemcut.shift %mean by 0.5 : tensor<?x3x1xf32>
  %root = gemcut.rsqrt %guarded : tensor<?x3x1xf32>
  %scaled = gemcut.mul %x, %root : tensor<?x3x4xf32>, tensor<?x3x1xf32>
  %y = gemcut.mul %scaled, %gain : tensor<?x3x4xf32>, !vector
  return %y : tensor<?x3x4xf32>
}

// CHECK-LABEL: func @a_profile_can_switch_it_off(
// CHECK-NOT:     gemcut.rms_norm
func.func @a_profile_can_switch_it_off(%x: !row, %gain: !vector) -> !row
    attributes {gemcut.fusions = ["attention", "linears", "epilogues", "prologues"]} {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @a_gain_must_be_a_weight(
// CHECK-NEXT:    %[[N:.+]] = gemcut.rms_norm %arg0 eps
// CHECK-NEXT:    gemcut.mul %[[N]], %arg1
func.func @a_gain_must_be_a_weight(%x: !row, %gain: !row) -> !row {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !row
  return %y : !row
}

// CHECK-LABEL: func @the_gain_must_come_last(
// CHECK-NOT:     gemcut.rms_norm
func.func @the_gain_must_come_last(%x: !row, %gain: !vector) -> !row {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %gain : !row, !vector
  %y = gemcut.mul %scaled, %root : !row, !one
  return %y : !row
}

// CHECK-LABEL: func @epsilon_must_be_inside_the_root(
// CHECK-NOT:     gemcut.rms_norm
func.func @epsilon_must_be_inside_the_root(%x: !row, %gain: !vector) -> !row {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %root = gemcut.rsqrt %mean : !one
  %guarded = gemcut.shift %root by 0.5 : !one
  %scaled = gemcut.mul %x, %guarded : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @the_mean_must_be_of_squares(
// CHECK-NOT:     gemcut.rms_norm
func.func @the_mean_must_be_of_squares(%x: !row, %gain: !vector, %z: !row) -> !row {
  %square = gemcut.mul %x, %z : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @the_squares_must_be_of_what_is_scaled(
// CHECK-NOT:     gemcut.rms_norm
func.func @the_squares_must_be_of_what_is_scaled(%x: !row, %gain: !vector, %z: !row) -> !row {
  %square = gemcut.mul %z, %z : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @a_mean_square_that_is_needed_elsewhere_stays(
// CHECK-NOT:     gemcut.rms_norm
func.func @a_mean_square_that_is_needed_elsewhere_stays(%x: !row, %gain: !vector) -> (!row, !one) {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y, %mean : !row, !one
}

// CHECK-LABEL: func @ungained_rows_that_are_needed_elsewhere_stay(
// CHECK-NEXT:    %[[N:.+]] = gemcut.rms_norm %arg0 eps
// CHECK-NEXT:    %[[Y:.+]] = gemcut.mul %[[N]], %arg1
// CHECK-NEXT:    return %[[Y]], %[[N]]
func.func @ungained_rows_that_are_needed_elsewhere_stay(%x: !row, %gain: !vector) -> (!row, !row) {
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %x, %root : !row, !one
  %y = gemcut.mul %scaled, %gain : !row, !vector
  return %y, %scaled : !row, !row
}

// CHECK-LABEL: func @nine_ops_become_a_layer_norm(
// CHECK-NEXT:    %[[Y:.+]] = gemcut.layer_norm %arg0, %arg1, %arg2 eps 5.000000e-01
// CHECK-NEXT:    return %[[Y]]
func.func @nine_ops_become_a_layer_norm(%x: !row, %gain: !vector, %bias: !vector) -> !row {
  %centre = gemcut.mean %x : !row -> !one
  %centred = gemcut.sub %x, %centre : !row, !one
  %square = gemcut.mul %centred, %centred : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 0.5 : !one
  %root = gemcut.rsqrt %guarded : !one
  %scaled = gemcut.mul %centred, %root : !row, !one
  %norm = gemcut.mul %scaled, %gain : !row, !vector
  %y = gemcut.add %norm, %bias : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @a_bias_must_be_a_weight(
// CHECK-NOT:     gemcut.layer_norm
func.func @a_bias_must_be_a_weight(%x: !row, %gain: !vector, %z: !row) -> !row {
  %mean = gemcut.mean %x : !row -> !one
  %centred = gemcut.sub %x, %mean : !row, !one
  %norm = gemcut.rms_norm %centred, %gain eps 0.5 : !row, !vector
  %y = gemcut.add %norm, %z : !row, !row
  return %y : !row
}

// CHECK-LABEL: func @the_mean_must_be_subtracted(
// CHECK-NOT:     gemcut.layer_norm
func.func @the_mean_must_be_subtracted(%x: !row, %gain: !vector, %bias: !vector) -> !row {
  %mean = gemcut.mean %x : !row -> !one
  %centred = gemcut.add %x, %mean : !row, !one
  %norm = gemcut.rms_norm %centred, %gain eps 0.5 : !row, !vector
  %y = gemcut.add %norm, %bias : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @the_mean_must_be_of_what_is_centred(
// CHECK-NOT:     gemcut.layer_norm
func.func @the_mean_must_be_of_what_is_centred(%x: !row, %gain: !vector, %bias: !vector, %z: !row) -> !row {
  %mean = gemcut.mean %z : !row -> !one
  %centred = gemcut.sub %x, %mean : !row, !one
  %norm = gemcut.rms_norm %centred, %gain eps 0.5 : !row, !vector
  %y = gemcut.add %norm, %bias : !row, !vector
  return %y : !row
}

// CHECK-LABEL: func @centred_rows_that_are_needed_elsewhere_stay(
// CHECK-NOT:     gemcut.layer_norm
func.func @centred_rows_that_are_needed_elsewhere_stay(%x: !row, %gain: !vector, %bias: !vector) -> (!row, !row) {
  %mean = gemcut.mean %x : !row -> !one
  %centred = gemcut.sub %x, %mean : !row, !one
  %norm = gemcut.rms_norm %centred, %gain eps 0.5 : !row, !vector
  %y = gemcut.add %norm, %bias : !row, !vector
  return %y, %centred : !row, !row
}

// CHECK-LABEL: func @a_gain_has_a_weight_for_each_element(
// CHECK-NEXT:    %[[N:.+]] = gemcut.rms_norm %arg0 eps
// CHECK-NEXT:    gemcut.mul %[[N]], %arg1
func.func @a_gain_has_a_weight_for_each_element(%x: !row, %factor: tensor<1xf32>) -> !row {
  %normed = gemcut.rms_norm %x eps 0.5 : !row
  %y = gemcut.mul %normed, %factor : !row, tensor<1xf32>
  return %y : !row
}

// CHECK-LABEL: func @a_second_gain_stays_outside(
// CHECK-NEXT:    %[[N:.+]] = gemcut.rms_norm %arg0, %arg1 eps
// CHECK-NEXT:    gemcut.mul %[[N]], %arg2
func.func @a_second_gain_stays_outside(%x: !row, %gain: !vector, %another: !vector) -> !row {
  %normed = gemcut.rms_norm %x, %gain eps 0.5 : !row, !vector
  %y = gemcut.mul %normed, %another : !row, !vector
  return %y : !row
}
