// RUN: gemcut-opt %s --gemcut-fuse-attention | FileCheck %s

!ids = tensor<?xi32>
!heads = tensor<?x4x8xf32>
!scores = tensor<?x4x?xf32>
!cache = !gemcut.cache<2x8xf16, window 16>

// CHECK-LABEL: func @five_ops_become_one(
// CHECK-NEXT:    %[[Y:.+]] = gemcut.attention %arg0, %arg1 at %arg2, %arg3 scale 5.000000e-01 :
// CHECK-NEXT:    return %[[Y]]
func.func @five_ops_become_one(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads
    attributes {gemcut.fusions = ["attention"]} {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @a_soft_cap_joins_them(
// CHECK-NEXT:    %[[Y:.+]] = gemcut.attention %arg0, %arg1 at %arg2, %arg3 scale 5.000000e-01 cap 5.000000e+01 :
// CHECK-NEXT:    return %[[Y]]
func.func @a_soft_cap_joins_them(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %small = gemcut.scale %scaled by 2.0e-2 : !scores
  %bent = gemcut.tanh %small : !scores
  %capped = gemcut.scale %bent by 50.0 : !scores
  %masked = gemcut.mask %capped at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @a_profile_can_switch_it_off(
// CHECK-NOT:     gemcut.attention %
func.func @a_profile_can_switch_it_off(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads
    attributes {gemcut.fusions = ["norms", "linears", "epilogues", "prologues"]} {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @a_cap_must_divide_and_multiply_by_one_number(
// CHECK-NOT:     gemcut.attention %
func.func @a_cap_must_divide_and_multiply_by_one_number(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %small = gemcut.scale %scaled by 2.0e-2 : !scores
  %bent = gemcut.tanh %small : !scores
  %capped = gemcut.scale %bent by 30.0 : !scores
  %masked = gemcut.mask %capped at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @a_cap_must_come_before_the_mask(
// CHECK-NOT:     gemcut.attention %
func.func @a_cap_must_come_before_the_mask(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %small = gemcut.scale %masked by 2.0e-2 : !scores
  %bent = gemcut.tanh %small : !scores
  %capped = gemcut.scale %bent by 50.0 : !scores
  %shares = gemcut.softmax %capped : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_scores_must_be_masked(
// CHECK-NOT:     gemcut.attention %
func.func @the_scores_must_be_masked(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %shares = gemcut.softmax %scaled : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_scores_must_be_scaled(
// CHECK-NOT:     gemcut.attention %
func.func @the_scores_must_be_scaled(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %masked = gemcut.mask %scores at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_probabilities_must_be_a_softmax(
// CHECK-NOT:     gemcut.attention %
func.func @the_probabilities_must_be_a_softmax(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.tanh %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @scores_that_are_needed_elsewhere_stay(
// CHECK-NOT:     gemcut.attention %
func.func @scores_that_are_needed_elsewhere_stay(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> (!heads, !scores) {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y, %scores : !heads, !scores
}

// CHECK-LABEL: func @capped_scores_that_are_needed_elsewhere_stay(
// CHECK-NOT:     gemcut.attention %
func.func @capped_scores_that_are_needed_elsewhere_stay(%q: !heads, %c: !cache, %p: !ids, %s: !ids)
    -> (!heads, !scores) {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %small = gemcut.scale %scaled by 2.0e-2 : !scores
  %bent = gemcut.tanh %small : !scores
  %capped = gemcut.scale %bent by 50.0 : !scores
  %masked = gemcut.mask %capped at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y, %bent : !heads, !scores
}

// CHECK-LABEL: func @probabilities_that_are_needed_elsewhere_stay(
// CHECK-NOT:     gemcut.attention %
func.func @probabilities_that_are_needed_elsewhere_stay(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> (!heads, !scores) {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y, %shares : !heads, !scores
}

// CHECK-LABEL: func @keys_and_values_must_share_a_cache(
// CHECK-NOT:     gemcut.attention %
func.func @keys_and_values_must_share_a_cache(%q: !heads, %c: !cache, %p: !ids, %s: !ids, %other: !cache) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %other at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_scores_must_be_at_the_same_positions(
// CHECK-NOT:     gemcut.attention %
func.func @the_scores_must_be_at_the_same_positions(%q: !heads, %c: !cache, %p: !ids, %s: !ids, %other: !ids)
    -> !heads {
  %scores = gemcut.attention_scores %q, %c at %other, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_mask_must_be_at_the_same_positions(
// CHECK-NOT:     gemcut.attention %
func.func @the_mask_must_be_at_the_same_positions(%q: !heads, %c: !cache, %p: !ids, %s: !ids, %other: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %other window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_scores_must_be_of_the_same_sequences(
// CHECK-NOT:     gemcut.attention %
func.func @the_scores_must_be_of_the_same_sequences(%q: !heads, %c: !cache, %p: !ids, %s: !ids, %other: !ids)
    -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %other : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_window_must_be_that_of_the_cache(
// CHECK-NOT:     gemcut.attention %
func.func @the_window_must_be_that_of_the_cache(%q: !heads, %c: !cache, %p: !ids, %s: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 8 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @attention_may_look_ahead(
// CHECK-NEXT:    gemcut.attention %arg0, %arg1 at %arg2, %arg3 until %arg4 scale
func.func @attention_may_look_ahead(%q: !heads, %c: !cache, %p: !ids, %s: !ids, %last: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s until %last : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p until %last window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s until %last : !scores, !cache, !ids -> !heads
  return %y : !heads
}

// CHECK-LABEL: func @the_mask_must_look_as_far_ahead(
// CHECK-NOT:     gemcut.attention %
func.func @the_mask_must_look_as_far_ahead(%q: !heads, %c: !cache, %p: !ids, %s: !ids, %last: !ids) -> !heads {
  %scores = gemcut.attention_scores %q, %c at %p, %s until %last : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 16 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %y = gemcut.attention_values %shares, %c at %p, %s until %last : !scores, !cache, !ids -> !heads
  return %y : !heads
}
