// RUN: gemcut-opt %s --gemcut-choose-layouts | FileCheck %s

!row = tensor<?x32xf32>
!q4 = !gemcut.matrix<32x32, q4_0>
!f16 = !gemcut.matrix<32x32, f16>
!panels = !gemcut.matrix<32x32, q4_0, panels>

// CHECK-LABEL: func @each_projection_is_packed(
// CHECK-NEXT:    %[[V:.+]] = gemcut.pack %arg1 : {{.*}} -> !gemcut.matrix<32x32, q4_0, panels>
// CHECK-NEXT:    %[[W:.+]] = gemcut.pack %arg2 : {{.*}} -> !gemcut.matrix<32x32, f16, panels>
// CHECK-NEXT:    gemcut.linear %arg0, %[[V]], %[[W]] :
func.func @each_projection_is_packed(%x: !row, %v: !q4, %w: !f16) -> (!row, !row) {
  %y, %z = gemcut.linear %x, %v, %w : (!row, !q4, !f16) -> (!row, !row)
  return %y, %z : !row, !row
}

// CHECK-LABEL: func @a_tied_table_is_packed_once(
// CHECK-NEXT:    %[[W:.+]] = gemcut.pack %arg1 : {{.*}}, panels>
// CHECK-NEXT:    %[[X:.+]] = gemcut.gather %[[W]][%arg0]
// CHECK-NEXT:    gemcut.linear %[[X]], %[[W]] :
func.func @a_tied_table_is_packed_once(%ids: tensor<?xi32>, %w: !q4) -> !row {
  %x = gemcut.gather %w[%ids] : !q4, tensor<?xi32> -> !row
  %y = gemcut.linear %x, %w : (!row, !q4) -> !row
  return %y : !row
}

// CHECK-LABEL: func @weights_are_transformed_before_packing(
// CHECK-NEXT:    %[[TURNED:.+]] = gemcut.transpose %arg1
// CHECK-NEXT:    gemcut.pack %[[TURNED]]
func.func @weights_are_transformed_before_packing(%x: !row, %v: !f16) -> !row {
  %w = gemcut.transpose %v : !f16 -> !f16
  %y = gemcut.linear %x, %w : (!row, !f16) -> !row
  return %y : !row
}

// CHECK-LABEL: func @panels_are_not_packed_again(
// CHECK-NOT:     gemcut.pack
func.func @panels_are_not_packed_again(%x: !row, %w: !panels) -> !row {
  %y = gemcut.linear %x, %w : (!row, !panels) -> !row
  return %y : !row
}

// CHECK-LABEL: func @a_table_that_is_only_gathered_from_lies_in_lines(
// CHECK-NEXT:    gemcut.pack %arg1 : {{.*}} -> !gemcut.matrix<32x32, q4_0, lines>
func.func @a_table_that_is_only_gathered_from_lies_in_lines(%ids: tensor<?xi32>, %w: !q4) -> !row {
  %x = gemcut.gather %w[%ids] : !q4, tensor<?xi32> -> !row
  return %x : !row
}

// CHECK-LABEL: func @a_table_that_another_entry_point_multiplies_by_lies_in_panels(
// CHECK:         gemcut.pack {{.*}} -> !gemcut.matrix<32x32, q4_0, panels>
gemcut.weight @tied from "tied" : !q4
func.func @a_table_that_another_entry_point_multiplies_by_lies_in_panels(%ids: tensor<?xi32>) -> !row {
  %w = gemcut.load @tied : !q4
  %x = gemcut.gather %w[%ids] : !q4, tensor<?xi32> -> !row
  return %x : !row
}
func.func @the_other_entry_point(%x: !row) -> !row {
  %w = gemcut.load @tied : !q4
  %y = gemcut.linear %x, %w : (!row, !q4) -> !row
  return %y : !row
}
