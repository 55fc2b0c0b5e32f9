// RUN: gemcut-opt %s --gemcut-prune-rows | FileCheck %s

!ids = tensor<?xi32>
!wanted = tensor<?xi32, #gemcut.wanted>
!row = tensor<?x32xf32>
!few = tensor<?x32xf32, #gemcut.wanted>
!heads = tensor<?x1x32xf32>
!q8 = tensor<?x32x!gemcut.q8>
!w = !gemcut.matrix<32x32, q8_0>
!cache = !gemcut.cache<1x32xf16>

// CHECK-LABEL: func @selection_climbs_to_the_input_and_is_made_once(
// CHECK-NEXT:    %[[X:.+]] = gemcut.select_rows %arg0[%arg1]
// CHECK-NEXT:    %[[A:.+]] = gemcut.silu %[[X]] : tensor<?x32xf32, #gemcut.wanted>
// CHECK-NEXT:    %[[B:.+]] = gemcut.linear %[[A]], %arg2
// CHECK-NEXT:    %[[C:.+]] = gemcut.add %[[X]], %[[B]]
// CHECK-NEXT:    return %[[C]]
func.func @selection_climbs_to_the_input_and_is_made_once(%x: !row, %wanted: !wanted, %w: !w) -> !few
    attributes {gemcut.fusions = []} {
  %a = gemcut.silu %x : !row
  %b = gemcut.linear %a, %w : (!row, !w) -> !row
  %c = gemcut.add %x, %b : !row, !row
  %y = gemcut.select_rows %c[%wanted] : !row, !wanted -> !few
  return %y : !few
}

// CHECK-LABEL: func @only_wanted_tokens_are_gathered(
// CHECK-NEXT:    %[[IDS:.+]] = gemcut.select_rows %arg0[%arg1]
// CHECK-NEXT:    gemcut.gather %arg2[%[[IDS]]]
func.func @only_wanted_tokens_are_gathered(%tokens: !ids, %wanted: !wanted, %w: !w) -> !few {
  %x = gemcut.gather %w[%tokens] : !w, !ids -> !row
  %y = gemcut.select_rows %x[%wanted] : !row, !wanted -> !few
  return %y : !few
}

// CHECK-LABEL: func @every_row_is_cached_but_only_wanted_rows_attend(
// CHECK-NEXT:    %[[KV:.+]] = gemcut.silu %arg0 : tensor<?x1x32xf32>
// CHECK-NEXT:    %[[NEXT:.+]] = gemcut.cache_write %arg2, %[[KV]], %[[KV]] at %arg3, %arg4
// CHECK-DAG:     %[[Q:.+]] = gemcut.select_rows %[[KV]][%arg1]
// CHECK-DAG:     %[[P:.+]] = gemcut.select_rows %arg3[%arg1]
// CHECK-DAG:     %[[S:.+]] = gemcut.select_rows %arg4[%arg1]
// CHECK:         gemcut.attention %[[Q]], %[[NEXT]] at %[[P]], %[[S]]
func.func @every_row_is_cached_but_only_wanted_rows_attend(%x: !heads, %wanted: !wanted, %c: !cache, %p: !ids, %s: !ids)
    -> (!few, !cache) {
  %kv = gemcut.silu %x : !heads
  %next = gemcut.cache_write %c, %kv, %kv at %p, %s : !cache, !heads, !ids
  %mixed = gemcut.attention %kv, %next at %p, %s scale 1.0 : !heads, !cache, !ids
  %flat = gemcut.reshape %mixed : !heads -> !row
  %y = gemcut.select_rows %flat[%wanted] : !row, !wanted -> !few
  return %y, %next : !few, !cache
}

// CHECK-LABEL: func @rows_that_are_needed_elsewhere_stay(
// CHECK-NEXT:    gemcut.silu %arg0 : tensor<?x32xf32>
func.func @rows_that_are_needed_elsewhere_stay(%x: !row, %wanted: !wanted) -> (!few, !row) {
  %a = gemcut.silu %x : !row
  %y = gemcut.select_rows %a[%wanted] : !row, !wanted -> !few
  return %y, %a : !few, !row
}

// CHECK-LABEL: func @two_different_selections_need_every_row(
// CHECK-NEXT:    gemcut.silu %arg0 : tensor<?x32xf32>
func.func @two_different_selections_need_every_row(%x: !row, %wanted: !wanted, %others: !wanted) -> (!few, !few) {
  %a = gemcut.silu %x : !row
  %y = gemcut.select_rows %a[%wanted] : !row, !wanted -> !few
  %z = gemcut.select_rows %a[%others] : !row, !wanted -> !few
  return %y, %z : !few, !few
}

// CHECK-LABEL: func @a_selection_that_is_computed_stays(
// CHECK-NEXT:    gemcut.silu %arg0 : tensor<?x32xf32>
func.func @a_selection_that_is_computed_stays(%x: !row, %wanted: !wanted, %p: !ids) -> !few {
  %a = gemcut.silu %x : !row
  %late = gemcut.select_rows %p[%wanted] : !ids, !wanted -> !wanted
  %y = gemcut.select_rows %a[%late] : !row, !wanted -> !few
  return %y : !few
}

// CHECK-LABEL: func @a_linear_with_a_projection_for_every_row_stays(
// CHECK-NEXT:    gemcut.linear %arg0,
func.func @a_linear_with_a_projection_for_every_row_stays(%x: !row, %wanted: !wanted, %w: !w) -> (!few, !row) {
  %a, %b = gemcut.linear %x, %w, %w : (!row, !w, !w) -> (!row, !row)
  %y = gemcut.select_rows %a[%wanted] : !row, !wanted -> !few
  return %y, %b : !few, !row
}

// CHECK-LABEL: func @quantized_rows_are_not_selected(
// CHECK-NEXT:    gemcut.linear %arg0,
func.func @quantized_rows_are_not_selected(%x: !q8, %wanted: !wanted, %w: !w) -> !few {
  %a = gemcut.linear %x, %w : (!q8, !w) -> !row
  %y = gemcut.select_rows %a[%wanted] : !row, !wanted -> !few
  return %y : !few
}

// CHECK-LABEL: func @a_fused_group_is_left_whole(
// CHECK-NEXT:    gemcut.fused
// CHECK-NEXT:    gemcut.silu %arg0 : tensor<?x32xf32>
func.func @a_fused_group_is_left_whole(%x: !row, %wanted: !wanted) -> !few {
  %f = gemcut.fused {
    %a = gemcut.silu %x : !row
    gemcut.yield %a : !row
  } : !row
  %y = gemcut.select_rows %f[%wanted] : !row, !wanted -> !few
  return %y : !few
}

func.func private @kernel(!row) -> !row

// CHECK-LABEL: func @a_dispatch_keeps_the_type_of_its_kernel(
// CHECK-NEXT:    gemcut.dispatch @kernel(%arg0)
func.func @a_dispatch_keeps_the_type_of_its_kernel(%x: !row, %wanted: !wanted) -> !few {
  %a = gemcut.dispatch @kernel(%x) : (!row) -> !row
  %y = gemcut.select_rows %a[%wanted] : !row, !wanted -> !few
  return %y : !few
}

// CHECK-LABEL: func @a_layer_that_only_reads_a_cache_runs_for_the_wanted_rows(
// CHECK:         gemcut.attention {{.*}} : tensor<?x1x32xf32>,
// CHECK:         gemcut.cache_write {{.*}}, tensor<?x1x32xf32>,
// CHECK:         gemcut.attention {{.*}} : tensor<?x1x32xf32, #gemcut.wanted>,
// CHECK:         gemcut.attention {{.*}} : tensor<?x1x32xf32, #gemcut.wanted>,
func.func @a_layer_that_only_reads_a_cache_runs_for_the_wanted_rows(
    %x: !heads, %p: !ids, %s: !ids, %wanted: !wanted, %first: !cache, %second: !cache)
    -> (tensor<?x1x32xf32, #gemcut.wanted>, !cache) {
  %a = gemcut.attention %x, %first at %p, %s scale 1.0 : !heads, !cache, !ids
  %shared = gemcut.cache_write %second, %a, %a at %p, %s : !cache, !heads, !ids
  %b = gemcut.attention %a, %shared at %p, %s scale 1.0 : !heads, !cache, !ids
  %c = gemcut.attention %b, %shared at %p, %s scale 1.0 : !heads, !cache, !ids
  %y = gemcut.select_rows %c[%wanted] : !heads, !wanted -> tensor<?x1x32xf32, #gemcut.wanted>
  return %y, %shared : tensor<?x1x32xf32, #gemcut.wanted>, !cache
}

// CHECK-LABEL: func @the_ends_of_sequences_are_found_among_all_rows(
// CHECK-NEXT:    %[[LAST:.+]] = gemcut.last_positions %arg0, %arg1
// CHECK-NEXT:    gemcut.select_rows %[[LAST]]
func.func @the_ends_of_sequences_are_found_among_all_rows(%p: !ids, %s: !ids, %wanted: !wanted) -> !wanted {
  %last = gemcut.last_positions %p, %s : !ids
  %y = gemcut.select_rows %last[%wanted] : !ids, !wanted -> !wanted
  return %y : !wanted
}
