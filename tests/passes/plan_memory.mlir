// RUN: gemcut-opt %s --gemcut-plan-memory --split-input-file --verify-diagnostics | FileCheck %s

!row = tensor<?x8xf32>
!heads = tensor<?x2x4xf32>
!cache = !gemcut.cache<2x4xf16>
func.func private @step(!row) -> !row
func.func private @join(!row, !row) -> !row
func.func private @split(!row) -> (!row, !row)
func.func private @to_heads(!row) -> !heads
func.func private @from_heads(!heads) -> !row
func.func private @write(!cache, !row) -> (!cache, !row)
func.func private @others(!row) -> (tensor<?x9xf32>, tensor<?x8xf32, #gemcut.wanted>, tensor<?x8x?xf32>)

// CHECK-LABEL: func @a_chain_takes_turns_with_two_buffers(
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    into [1]
func.func @a_chain_takes_turns_with_two_buffers(%x: !row) -> !row {
  %a = gemcut.dispatch @step(%x) : (!row) -> !row
  %b = gemcut.dispatch @step(%a) : (!row) -> !row
  %c = gemcut.dispatch @step(%b) : (!row) -> !row
  %y = gemcut.dispatch @step(%c) : (!row) -> !row
  return %y : !row
}

// CHECK-LABEL: func @a_residual_keeps_its_buffer_until_its_last_reader(
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [2]
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [0]
func.func @a_residual_keeps_its_buffer_until_its_last_reader(%x: !row) -> !row {
  %a = gemcut.dispatch @step(%x) : (!row) -> !row
  %b = gemcut.dispatch @step(%a) : (!row) -> !row
  %c = gemcut.dispatch @step(%b) : (!row) -> !row
  %d = gemcut.dispatch @join(%a, %c) : (!row, !row) -> !row
  %y = gemcut.dispatch @step(%d) : (!row) -> !row
  return %y : !row
}

// CHECK-LABEL: func @a_returned_value_keeps_its_buffer(
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [2]
func.func @a_returned_value_keeps_its_buffer(%x: !row) -> (!row, !row) {
  %a = gemcut.dispatch @step(%x) : (!row) -> !row
  %b = gemcut.dispatch @step(%a) : (!row) -> !row
  %y = gemcut.dispatch @step(%b) : (!row) -> !row
  return %y, %a : !row, !row
}

// CHECK-LABEL: func @a_reshape_keeps_its_input_alive(
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    gemcut.reshape
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [2]
func.func @a_reshape_keeps_its_input_alive(%x: !row) -> (!row, !row) {
  %a = gemcut.dispatch @step(%x) : (!row) -> !row
  %h = gemcut.reshape %a : !row -> !heads
  %b = gemcut.dispatch @step(%x) : (!row) -> !row
  %y = gemcut.dispatch @from_heads(%h) : (!heads) -> !row
  return %y, %b : !row, !row
}

// CHECK-LABEL: func @an_unused_result_has_a_buffer_for_its_dispatch_alone(
// CHECK-NEXT:    into [0, 1]
// CHECK-NEXT:    into [0]
func.func @an_unused_result_has_a_buffer_for_its_dispatch_alone(%x: !row) -> !row {
  %unused, %a = gemcut.dispatch @split(%x) : (!row) -> (!row, !row)
  %y = gemcut.dispatch @step(%a) : (!row) -> !row
  return %y : !row
}

// CHECK-LABEL: func @heads_share_a_buffer_with_rows_of_their_size(
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [0]
func.func @heads_share_a_buffer_with_rows_of_their_size(%x: !row) -> !heads {
  %a = gemcut.dispatch @step(%x) : (!row) -> !row
  %b = gemcut.dispatch @step(%a) : (!row) -> !row
  %y = gemcut.dispatch @to_heads(%b) : (!row) -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @other_widths_wanted_rows_and_scores_do_not_share(
// CHECK-NEXT:    into [0]
// CHECK-NEXT:    into [1]
// CHECK-NEXT:    into [2, 3, 4]
func.func @other_widths_wanted_rows_and_scores_do_not_share(%x: !row) -> !row {
  %a = gemcut.dispatch @step(%x) : (!row) -> !row
  %y = gemcut.dispatch @step(%a) : (!row) -> !row
  %c:3 = gemcut.dispatch @others(%y)
      : (!row) -> (tensor<?x9xf32>, tensor<?x8xf32, #gemcut.wanted>, tensor<?x8x?xf32>)
  return %y : !row
}

// CHECK-LABEL: func @a_cache_is_written_in_place(
// CHECK-NEXT:    into [-1, 0]
func.func @a_cache_is_written_in_place(%c: !cache, %x: !row) -> (!row, !cache) {
  %next, %y = gemcut.dispatch @write(%c, %x) : (!cache, !row) -> (!cache, !row)
  return %y, %next : !row, !cache
}

// -----

!cache = !gemcut.cache<2x4xf16>
func.func private @write(!cache) -> !cache

func.func @an_overwritten_cache_cannot_be_read(%c: !cache) -> (!cache, !cache) {
  // expected-error @+1 {{overwrites a cache that is read later}}
  %next = gemcut.dispatch @write(%c) : (!cache) -> !cache
  return %next, %c : !cache, !cache
}
