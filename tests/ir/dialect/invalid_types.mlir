// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected two or three sizes}}
func.func private @a_matrix_has_two_axes_or_three(!gemcut.matrix<2x3x4x5, f32>)

// -----

// expected-error @+1 {{unknown encoding q9_k}}
func.func private @a_matrix_has_a_known_encoding(!gemcut.matrix<2x32, q9_k>)

// -----

// expected-error @+1 {{a matrix cannot be empty}}
func.func private @a_matrix_has_elements(!gemcut.matrix<2x0, f32>)

// -----

// expected-error @+1 {{288 columns are not whole blocks of 256}}
func.func private @a_row_is_whole_blocks(!gemcut.matrix<2x288, q4_k>)

// -----

// expected-error @+1 {{expected 'panels'}}
func.func private @the_only_layout_is_panels(!gemcut.matrix<2x4, f32, tiles>)

// -----

// expected-error @+1 {{expected two sizes}}
func.func private @a_cache_has_two_axes(!gemcut.cache<8xf16>)

// -----

// expected-error @+1 {{a cache's sizes must be positive}}
func.func private @a_cache_has_heads(!gemcut.cache<0x8xf16>)

// -----

// expected-error @+1 {{a cache's sizes must be positive}}
func.func private @a_window_is_not_negative(!gemcut.cache<1x8xf16, window -1>)

// -----

// expected-error @+1 {{a cache holds f32, f16, i8 or f8E4M3FN, not 'bf16'}}
func.func private @a_cache_holds_f16_or_f32(!gemcut.cache<1x8xbf16>)

// -----

func.func @rows_are_dynamic(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{must be rows of f32}}
  %y = gemcut.silu %x : tensor<2x4xf32>
  return
}

// -----

func.func @only_keys_are_a_dynamic_width(%x: tensor<?x?xf32>) {
  // expected-error @+1 {{must be rows of f32}}
  %y = gemcut.silu %x : tensor<?x?xf32>
  return
}

// -----

func.func @heads_are_not_dynamic(%x: tensor<?x?x?xf32>) {
  // expected-error @+1 {{must be f32 [rows, heads, keys]}}
  %y = gemcut.softmax %x : tensor<?x?x?xf32>
  return
}

// -----

func.func @softmax_is_over_keys(%x: tensor<?x2x4xf32>) {
  // expected-error @+1 {{must be f32 [rows, heads, keys]}}
  %y = gemcut.softmax %x : tensor<?x2x4xf32>
  return
}
