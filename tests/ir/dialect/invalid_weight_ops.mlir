// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

func.func @load_names_a_weight() {
  // expected-error @+1 {{names no weight: @w}}
  %w = gemcut.load @w : tensor<4xf32>
  return
}

// -----

gemcut.weight @w from "w" : !gemcut.matrix<2x4, f16>
func.func @load_keeps_the_encoding() {
  // expected-error @+1 {{gives '!gemcut.matrix<2x4, f16>', not '!gemcut.matrix<2x4, f32>'}}
  %w = gemcut.load @w : !gemcut.matrix<2x4, f32>
  return
}

// -----

gemcut.weight @w from "w" : !gemcut.matrix<2x4, f16>
func.func @only_one_row_loads_as_a_vector() {
  // expected-error @+1 {{gives '!gemcut.matrix<2x4, f16>', not 'tensor<4xf32>'}}
  %w = gemcut.load @w : tensor<4xf32>
  return
}

// -----

gemcut.weight @w from "w" : !gemcut.matrix<1x4, f16>
func.func @a_vector_is_the_whole_row() {
  // expected-error @+1 {{needs 4 elements, but has 3}}
  %w = gemcut.load @w : tensor<3xf32>
  return
}

// -----

func.func @a_constant_has_every_value() {
  // expected-error @+1 {{needs 3 values, but has 2}}
  %c = gemcut.constant [1.0, 2.0] : tensor<3xf32>
  return
}

// -----

func.func @transpose_takes_floats(%x: !gemcut.matrix<32x32, q8_0>) {
  // expected-error @+1 {{cannot transpose quantized blocks}}
  %y = gemcut.transpose %x : !gemcut.matrix<32x32, q8_0> -> !gemcut.matrix<32x32, q8_0>
  return
}

// -----

func.func @transpose_takes_rows(%x: !gemcut.matrix<32x32, f32, panels>) {
  // expected-error @+1 {{cannot read a packed matrix}}
  %y = gemcut.transpose %x : !gemcut.matrix<32x32, f32, panels> -> !gemcut.matrix<32x32, f32>
  return
}

// -----

func.func @transpose_swaps_the_sizes(%x: !gemcut.matrix<2x4, f32>) {
  // expected-error @+1 {{gives '!gemcut.matrix<4x2, f32>'}}
  %y = gemcut.transpose %x : !gemcut.matrix<2x4, f32> -> !gemcut.matrix<2x4, f32>
  return
}

// -----

func.func @a_slice_ends_inside(%x: tensor<4xf32>) {
  // expected-error @+1 {{ends at 5, past 4}}
  %y = gemcut.slice %x from 3 : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

func.func @a_slice_may_start_at_any_number(%x: tensor<4xf32>) {
  // expected-error @+1 {{ends at 9223372036854775809, past 4}}
  %y = gemcut.slice %x from 9223372036854775807 : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

func.func @a_slice_of_a_vector_is_a_vector(%x: tensor<4xf32>) {
  // expected-error @+1 {{gives 'tensor<2xf32>'}}
  %y = gemcut.slice %x from 0 : tensor<4xf32> -> !gemcut.matrix<2x4, f32>
  return
}

// -----

func.func @slice_takes_rows(%x: !gemcut.matrix<32x32, f32, panels>) {
  // expected-error @+1 {{cannot read a packed matrix}}
  %y = gemcut.slice %x from 0 : !gemcut.matrix<32x32, f32, panels> -> !gemcut.matrix<2x32, f32>
  return
}

// -----

func.func @a_slice_keeps_the_columns(%x: !gemcut.matrix<4x4, f32>) {
  // expected-error @+1 {{gives '!gemcut.matrix<2x4, f32>'}}
  %y = gemcut.slice %x from 0 : !gemcut.matrix<4x4, f32> -> !gemcut.matrix<2x2, f32>
  return
}

// -----

func.func @encode_needs_a_writer(%x: !gemcut.matrix<1x32, f32>) {
  // expected-error @+1 {{cannot write iq4_nl}}
  %y = gemcut.encode %x : !gemcut.matrix<1x32, f32> -> !gemcut.matrix<1x32, iq4_nl>
  return
}

// -----

func.func @encode_takes_rows(%x: !gemcut.matrix<32x32, f32, panels>) {
  // expected-error @+1 {{cannot read a packed matrix}}
  %y = gemcut.encode %x : !gemcut.matrix<32x32, f32, panels> -> !gemcut.matrix<32x32, q8_0>
  return
}

// -----

func.func @encode_keeps_the_columns(%x: !gemcut.matrix<1x40, f32>) {
  // expected-error @+1 {{needs 40 columns, but has 32}}
  %y = gemcut.encode %x : !gemcut.matrix<1x40, f32> -> !gemcut.matrix<1x32, q8_0>
  return
}

// -----

func.func @encode_keeps_the_rows(%x: !gemcut.matrix<2x32, f32>) {
  // expected-error @+1 {{gives '!gemcut.matrix<2x32, q8_0>'}}
  %y = gemcut.encode %x : !gemcut.matrix<2x32, f32> -> !gemcut.matrix<1x32, q8_0>
  return
}

// -----

func.func @a_matrix_is_packed_once(%x: !gemcut.matrix<32x32, f32, panels>) {
  // expected-error @+1 {{cannot read a packed matrix}}
  %y = gemcut.pack %x : !gemcut.matrix<32x32, f32, panels> -> !gemcut.matrix<32x32, f32, panels>
  return
}

// -----

func.func @pack_gives_panels(%x: !gemcut.matrix<2x4, f32>) {
  // expected-error @+1 {{gives '!gemcut.matrix<2x4, f32, panels>'}}
  %y = gemcut.pack %x : !gemcut.matrix<2x4, f32> -> !gemcut.matrix<2x4, f32>
  return
}
