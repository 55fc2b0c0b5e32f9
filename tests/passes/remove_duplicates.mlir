// RUN: gemcut-opt %s --gemcut-remove-duplicates | FileCheck %s

!ids = tensor<?xi32>
!row = tensor<?x2xf32>
gemcut.weight @w from "w" : !gemcut.matrix<1x2, f32>

// CHECK-LABEL: func @equal_angles_are_computed_once(
// CHECK-NEXT:    %[[F:.+]] = gemcut.constant
// CHECK-NEXT:    %[[A:.+]] = gemcut.rope_angles %arg0, %[[F]]
// CHECK-NEXT:    return %[[A]], %[[A]]
func.func @equal_angles_are_computed_once(%p: !ids) -> (!row, !row) {
  %f = gemcut.constant [1.0] : tensor<1xf32> loc("layers.0")
  %a = gemcut.rope_angles %p, %f : !ids, tensor<1xf32> -> !row loc("layers.0")
  %g = gemcut.constant [1.0] : tensor<1xf32> loc("layers.1")
  %b = gemcut.rope_angles %p, %g : !ids, tensor<1xf32> -> !row loc("layers.1")
  return %a, %b : !row, !row
}

// CHECK-LABEL:   func @other_frequencies_keep_their_own_angles(
// CHECK-COUNT-2:   gemcut.rope_angles
func.func @other_frequencies_keep_their_own_angles(%p: !ids) -> (!row, !row) {
  %f = gemcut.constant [1.0] : tensor<1xf32>
  %a = gemcut.rope_angles %p, %f : !ids, tensor<1xf32> -> !row
  %g = gemcut.constant [0.125] : tensor<1xf32>
  %b = gemcut.rope_angles %p, %g : !ids, tensor<1xf32> -> !row
  return %a, %b : !row, !row
}

// CHECK-LABEL: func @a_weight_is_loaded_once_and_unused_work_goes(
// CHECK-NEXT:    %[[W:.+]] = gemcut.load @w
// CHECK-NEXT:    return %[[W]], %[[W]]
func.func @a_weight_is_loaded_once_and_unused_work_goes(%x: !row) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = gemcut.load @w : tensor<2xf32>
  %unused = gemcut.silu %x : !row
  %b = gemcut.load @w : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
