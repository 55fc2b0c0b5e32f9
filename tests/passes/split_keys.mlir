// RUN: gemcut-opt %s --gemcut-split-keys | FileCheck %s

!ids = tensor<?xi32>
!heads = tensor<?x16x8xf32>
!wanted_ids = tensor<?xi32, #gemcut.wanted>
!wanted_heads = tensor<?x16x8xf32, #gemcut.wanted>

// CHECK-LABEL: func @decode(
// CHECK-NEXT:    %[[PARTS:.+]]:2 = gemcut.attention_parts %arg0, %arg1 at %arg2, %arg2
// CHECK-SAME:      scale 5.000000e-01 cap 3.000000e+01 : {{.*}} -> tensor<?x256x8xf32>, tensor<?x256x2xf32>
// CHECK-NEXT:    %[[Y:.+]] = gemcut.merge_parts %[[PARTS]]#0, %[[PARTS]]#1 : {{.*}} -> tensor<?x16x8xf32>
// CHECK-NEXT:    return %[[Y]]
func.func @decode(%q: !heads, %c: !gemcut.cache<1x8xf16>, %p: !ids) -> !heads attributes {gemcut.kind = "decode"} {
  %y = gemcut.attention %q, %c at %p, %p scale 0.5 cap 30.0 : !heads, !gemcut.cache<1x8xf16>, !ids
  return %y : !heads
}

// CHECK-LABEL: func @more_cache_heads_need_fewer_splits(
// CHECK-NEXT:    gemcut.attention_parts {{.*}} -> tensor<?x32x8xf32>
func.func @more_cache_heads_need_fewer_splits(%q: !heads, %c: !gemcut.cache<8x8xf16>, %p: !ids) -> !heads {
  %y = gemcut.attention %q, %c at %p, %p scale 0.5 : !heads, !gemcut.cache<8x8xf16>, !ids
  return %y : !heads
}

// CHECK-LABEL: func @a_window_limits_the_splits(
// CHECK-NEXT:    gemcut.attention_parts {{.*}} -> tensor<?x48x8xf32>
func.func @a_window_limits_the_splits(%q: !heads, %c: !gemcut.cache<1x8xf16, window 130>, %p: !ids) -> !heads {
  %y = gemcut.attention %q, %c at %p, %p scale 0.5 : !heads, !gemcut.cache<1x8xf16, window 130>, !ids
  return %y : !heads
}

// CHECK-LABEL: func @one_split_needs_no_merge(
// CHECK-NEXT:    gemcut.attention %
func.func @one_split_needs_no_merge(%q: !heads, %c: !gemcut.cache<16x8xf16>, %p: !ids) -> !heads {
  %y = gemcut.attention %q, %c at %p, %p scale 0.5 : !heads, !gemcut.cache<16x8xf16>, !ids
  return %y : !heads
}

// Only its wanted rows are few.
// CHECK-LABEL: func @prefill(
// CHECK-NEXT:    gemcut.attention %arg0
// CHECK-NEXT:    gemcut.attention_parts %arg1, {{.*}} -> tensor<?x256x8xf32, #gemcut.wanted>
func.func @prefill(%q: !heads, %few: !wanted_heads, %c: !gemcut.cache<1x8xf16>, %p: !ids, %w: !wanted_ids)
    -> (!heads, !wanted_heads) attributes {gemcut.kind = "prefill"} {
  %y = gemcut.attention %q, %c at %p, %p scale 0.5 : !heads, !gemcut.cache<1x8xf16>, !ids
  %z = gemcut.attention %few, %c at %w, %w scale 0.5 : !wanted_heads, !gemcut.cache<1x8xf16>, !wanted_ids
  return %y, %z : !heads, !wanted_heads
}
