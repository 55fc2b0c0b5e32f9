// RUN: gemcut-opt %s --gemcut-quantize-weights | FileCheck %s
//
// Running it again changes nothing.
// RUN: gemcut-opt %s --gemcut-quantize-weights -o %t
// RUN: gemcut-opt %t --gemcut-quantize-weights | diff %t -
//
// Nothing is rounded unless the module asks.
// RUN: sed 's/^module attributes .*/module {/' %s | gemcut-opt --gemcut-quantize-weights \
// RUN:   | FileCheck %s --check-prefix=UNASKED
// UNASKED:     func @experts_are
// UNASKED-NOT: gemcut.encode
//
// RUN: sed '/^module/s/q4_0/q4_k/' %s | not gemcut-opt --gemcut-quantize-weights 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED
// RUN: sed '/^module/s/q4_0/q9_9/' %s | not gemcut-opt --gemcut-quantize-weights 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: cannot quantize to "q{{4_k|9_9}}"

!ids = tensor<?xi32>
!row = tensor<?x32xf32>
!w = !gemcut.matrix<32x32, f16>

module attributes {gemcut.quantize = "q4_0"} {
  gemcut.weight @table from "table" : !w
  gemcut.weight @body from "body" : !w
  gemcut.weight @head from "head" : !w
  gemcut.weight @experts from "experts" : !gemcut.matrix<32x8x32, f16>
  gemcut.weight @narrow from "narrow" : !gemcut.matrix<32x40, f16>
  gemcut.weight @rounded from "rounded" : !gemcut.matrix<32x32, q5_1>

  // CHECK-LABEL: func @experts_are_rounded_and_their_router_is_not(
  // CHECK-NEXT:    %[[ROUTER:.+]] = gemcut.load @body
  // CHECK-NEXT:    gemcut.linear %arg0, %[[ROUTER]]
  // CHECK:         gemcut.encode {{.*}} -> !gemcut.matrix<32x8x32, q4_0>
  func.func @experts_are_rounded_and_their_router_is_not(%x: !row, %head: !w) -> (tensor<?x2x8xf32>, !row) {
    %router = gemcut.load @body : !w
    %scores = gemcut.linear %x, %router : (!row, !w) -> !row
    %choices, %shares = gemcut.route %scores : !row -> tensor<?x2xi32>, tensor<?x2x1xf32>
    %stack = gemcut.load @experts : !gemcut.matrix<32x8x32, f16>
    %y = gemcut.linear %x, %stack choosing %choices
        : (!row, !gemcut.matrix<32x8x32, f16> choosing tensor<?x2xi32>) -> tensor<?x2x8xf32>
    %z = gemcut.linear %x, %head : (!row, !w) -> !row
    return %y, %z : tensor<?x2x8xf32>, !row
  }

  // CHECK-LABEL: func @the_body_takes_the_encoding_and_the_vocabulary_keeps_8_bits(
  // CHECK:         %[[TABLE:.+]] = gemcut.encode {{.*}} -> !gemcut.matrix<32x32, q8_0>
  // CHECK-NEXT:    gemcut.gather %[[TABLE]][
  // CHECK:         %[[BODY:.+]] = gemcut.encode {{.*}} -> !gemcut.matrix<32x32, q4_0>
  // CHECK-NEXT:    gemcut.linear %{{.+}}, %[[BODY]] :
  // CHECK:         %[[HEAD:.+]] = gemcut.encode {{.*}} -> !gemcut.matrix<32x32, q8_0>
  // CHECK-NEXT:    gemcut.linear %{{.+}}, %[[HEAD]] :
  func.func @the_body_takes_the_encoding_and_the_vocabulary_keeps_8_bits(%tokens: !ids) -> !row
      attributes {gemcut.inputs = ["tokens"]} {
    %table = gemcut.load @table : !w
    %x = gemcut.gather %table[%tokens] : !w, !ids -> !row
    %body = gemcut.load @body : !w
    %y = gemcut.linear %x, %body : (!row, !w) -> !row
    %head = gemcut.load @head : !w
    %z = gemcut.linear %y, %head : (!row, !w) -> !row
    return %z : !row
  }

  // CHECK-LABEL: func @a_tied_table_is_rounded_once(
  // CHECK:         %[[TABLE:.+]] = gemcut.encode
  // CHECK-NEXT:    %[[X:.+]] = gemcut.gather %[[TABLE]][
  // CHECK-NEXT:    gemcut.linear %[[X]], %[[TABLE]] :
  func.func @a_tied_table_is_rounded_once(%tokens: !ids) -> !row
      attributes {gemcut.inputs = ["tokens"]} {
    %table = gemcut.load @table : !w
    %x = gemcut.gather %table[%tokens] : !w, !ids -> !row
    %y = gemcut.linear %x, %table : (!row, !w) -> !row
    return %y : !row
  }

  // CHECK-LABEL: func @a_transposed_matrix_is_rounded_afterwards(
  // CHECK-NEXT:    %[[STORED:.+]] = gemcut.load
  // CHECK-NEXT:    %[[TURNED:.+]] = gemcut.transpose %[[STORED]]
  // CHECK-NEXT:    %[[ROUNDED:.+]] = gemcut.encode %[[TURNED]]
  // CHECK-NEXT:    gemcut.linear %arg0, %[[ROUNDED]] :
  func.func @a_transposed_matrix_is_rounded_afterwards(%x: !row) -> !row {
    %stored = gemcut.load @body : !w
    %w = gemcut.transpose %stored : !w -> !w
    %y = gemcut.linear %x, %w : (!row, !w) -> !row
    return %y : !row
  }

  // CHECK-LABEL: func @a_table_of_positions_stays_float(
  // CHECK-NOT:     gemcut.encode
  func.func @a_table_of_positions_stays_float(%tokens: !ids, %positions: !ids) -> !row
      attributes {gemcut.inputs = ["tokens", "positions"]} {
    %table = gemcut.load @table : !w
    %x = gemcut.gather %table[%positions] : !w, !ids -> !row
    return %x : !row
  }

  // CHECK-LABEL: func @rows_that_are_not_whole_blocks_stay_float(
  // CHECK-NOT:     gemcut.encode
  func.func @rows_that_are_not_whole_blocks_stay_float(%x: tensor<?x40xf32>) -> !row {
    %w = gemcut.load @narrow : !gemcut.matrix<32x40, f16>
    %y = gemcut.linear %x, %w : (tensor<?x40xf32>, !gemcut.matrix<32x40, f16>) -> !row
    return %y : !row
  }

  // CHECK-LABEL: func @quantized_weights_are_not_rounded_again(
  // CHECK-NOT:     gemcut.encode
  func.func @quantized_weights_are_not_rounded_again(%x: !row) -> !row {
    %w = gemcut.load @rounded : !gemcut.matrix<32x32, q5_1>
    %y = gemcut.linear %x, %w : (!row, !gemcut.matrix<32x32, q5_1>) -> !row
    return %y : !row
  }

  // CHECK-LABEL: func @panels_are_left_alone(
  // CHECK-NOT:     gemcut.encode
  func.func @panels_are_left_alone(%x: !row) -> !row {
    %stored = gemcut.load @body : !w
    %w = gemcut.pack %stored : !w -> !gemcut.matrix<32x32, f16, panels>
    %y = gemcut.linear %x, %w : (!row, !gemcut.matrix<32x32, f16, panels>) -> !row
    return %y : !row
  }
}
