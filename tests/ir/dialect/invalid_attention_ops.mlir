// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

func.func @each_frequency_has_a_cosine_and_a_sine(%p: tensor<?xi32>, %f: tensor<4xf32>) {
  // expected-error @+1 {{needs 8 elements a row, but has 4}}
  %y = gemcut.rope_angles %p, %f : tensor<?xi32>, tensor<4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @rope_rotates_pairs(%x: tensor<?x2x5xf32>, %angles: tensor<?x5xf32>) {
  // expected-error @+1 {{cannot pair 5 elements}}
  %y = gemcut.rope %x, %angles : tensor<?x2x5xf32>, tensor<?x5xf32>
  return
}

// -----

func.func @rope_has_an_angle_for_each_pair(%x: tensor<?x2x8xf32>, %angles: tensor<?x4xf32>) {
  // expected-error @+1 {{needs 8 cosines and sines, but has 4}}
  %y = gemcut.rope %x, %angles : tensor<?x2x8xf32>, tensor<?x4xf32>
  return
}

// -----

func.func @unwanted_rows_are_cached_too(%c: !gemcut.cache<2x8xf16>, %k: tensor<?x2x8xf32, #gemcut.wanted>,
    %p: tensor<?xi32, #gemcut.wanted>) {
  // expected-error @+1 {{must store every row}}
  %y = gemcut.cache_write %c, %k, %k at %p, %p
      : !gemcut.cache<2x8xf16>, tensor<?x2x8xf32, #gemcut.wanted>, tensor<?xi32, #gemcut.wanted>
  return
}

// -----

func.func @a_write_has_the_heads_of_its_cache(%c: !gemcut.cache<2x8xf16>, %k: tensor<?x4x8xf32>, %p: tensor<?xi32>) {
  // expected-error @+1 {{needs 2 heads, but has 4}}
  %y = gemcut.cache_write %c, %k, %k at %p, %p : !gemcut.cache<2x8xf16>, tensor<?x4x8xf32>, tensor<?xi32>
  return
}

// -----

func.func @a_write_has_the_head_size_of_its_cache(%c: !gemcut.cache<2x8xf16>, %k: tensor<?x2x4xf32>,
    %p: tensor<?xi32>) {
  // expected-error @+1 {{needs 8 elements a head, but has 4}}
  %y = gemcut.cache_write %c, %k, %k at %p, %p : !gemcut.cache<2x8xf16>, tensor<?x2x4xf32>, tensor<?xi32>
  return
}

// -----

func.func @query_heads_come_in_groups(%x: tensor<?x3x8xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{cannot share 2 cache heads among 3}}
  %y = gemcut.attention_scores %x, %c at %p, %p : tensor<?x3x8xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32>
      -> tensor<?x3x?xf32>
  return
}

// -----

func.func @a_query_is_as_long_as_a_key(%x: tensor<?x2x4xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{needs 8 elements a head, but has 4}}
  %y = gemcut.attention_scores %x, %c at %p, %p : tensor<?x2x4xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32>
      -> tensor<?x2x?xf32>
  return
}

// -----

func.func @each_query_head_has_its_scores(%x: tensor<?x4x8xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{needs 4 result heads, but has 2}}
  %y = gemcut.attention_scores %x, %c at %p, %p : tensor<?x4x8xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32>
      -> tensor<?x2x?xf32>
  return
}

// -----

func.func @each_head_of_scores_has_its_values(%x: tensor<?x2x?xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{needs 2 result heads, but has 4}}
  %y = gemcut.attention_values %x, %c at %p, %p : tensor<?x2x?xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32>
      -> tensor<?x4x8xf32>
  return
}

// -----

func.func @fused_query_heads_come_in_groups(%x: tensor<?x3x8xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{cannot share 2 cache heads among 3}}
  %y = gemcut.attention %x, %c at %p, %p scale 1.0 : tensor<?x3x8xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32>
  return
}

// -----

func.func @wanted_queries_need_wanted_positions(%x: tensor<?x2x8xf32, #gemcut.wanted>, %c: !gemcut.cache<2x8xf16>,
    %p: tensor<?xi32>) {
  // expected-error @+1 {{mixes all rows with wanted rows}}
  %y = gemcut.attention %x, %c at %p, %p scale 1.0
      : tensor<?x2x8xf32, #gemcut.wanted>, !gemcut.cache<2x8xf16>, tensor<?xi32>
  return
}

// -----

func.func @a_cap_is_not_zero(%x: tensor<?x2x8xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{cannot cap scores at 0}}
  %y = gemcut.attention %x, %c at %p, %p scale 1.0 cap 0.0 : tensor<?x2x8xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32>
  return
}

// -----

func.func @a_window_is_not_negative(%x: tensor<?x2x?xf32>, %p: tensor<?xi32>) {
  // expected-error @+1 {{non-negative}}
  %y = gemcut.mask %x at %p window -1 : tensor<?x2x?xf32>, tensor<?xi32>
  return
}

// -----

func.func @each_split_has_every_head(%x: tensor<?x2x8xf32>, %c: !gemcut.cache<2x8xf16>, %p: tensor<?xi32>) {
  // expected-error @+1 {{cannot divide 5 heads into parts of 2}}
  %s, %w = gemcut.attention_parts %x, %c at %p, %p scale 1.0
      : tensor<?x2x8xf32>, !gemcut.cache<2x8xf16>, tensor<?xi32> -> tensor<?x5x8xf32>, tensor<?x5x2xf32>
  return
}

// -----

func.func @merging_keeps_the_head_size(%s: tensor<?x4x8xf32>, %w: tensor<?x4x2xf32>) {
  // expected-error @+1 {{needs 6 elements a sum, but has 8}}
  %y = gemcut.merge_parts %s, %w : tensor<?x4x8xf32>, tensor<?x4x2xf32> -> tensor<?x2x6xf32>
  return
}

// -----

func.func @each_sum_has_its_weights(%s: tensor<?x4x8xf32>, %w: tensor<?x2x2xf32>) {
  // expected-error @+1 {{needs a maximum and a denominator for each head}}
  %y = gemcut.merge_parts %s, %w : tensor<?x4x8xf32>, tensor<?x2x2xf32> -> tensor<?x2x8xf32>
  return
}
