// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

func.func @add_needs_equal_widths(%a: tensor<?x4xf32>, %b: tensor<?x2xf32>) {
  // expected-error @+1 {{cannot spread 'tensor<?x2xf32>' over 'tensor<?x4xf32>'}}
  %y = gemcut.add %a, %b : tensor<?x4xf32>, tensor<?x2xf32>
  return
}

// -----

func.func @sub_does_not_mix_wanted_rows_with_all(%a: tensor<?x4xf32>, %b: tensor<?x4xf32, #gemcut.wanted>) {
  // expected-error @+1 {{cannot spread 'tensor<?x4xf32, #gemcut.wanted>' over 'tensor<?x4xf32>'}}
  %y = gemcut.sub %a, %b : tensor<?x4xf32>, tensor<?x4xf32, #gemcut.wanted>
  return
}

// -----

func.func @mul_needs_a_weight_for_each_element(%a: tensor<?x4xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{cannot spread 'tensor<3xf32>' over 'tensor<?x4xf32>'}}
  %y = gemcut.mul %a, %b : tensor<?x4xf32>, tensor<3xf32>
  return
}

// -----

func.func @mean_leaves_one_element(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{gives 'tensor<?x1xf32>', not 'tensor<?x4xf32>'}}
  %y = gemcut.mean %x : tensor<?x4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @reshape_keeps_the_elements(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{needs 4 elements a row, but has 6}}
  %y = gemcut.reshape %x : tensor<?x4xf32> -> tensor<?x2x3xf32>
  return
}

// -----

func.func @only_select_rows_drops_rows(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{mixes all rows with wanted rows}}
  %y = gemcut.reshape %x : tensor<?x4xf32> -> tensor<?x2x2xf32, #gemcut.wanted>
  return
}

// -----

func.func @gather_gives_whole_rows(%table: !gemcut.matrix<9x5, f32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs 5 elements a row, but has 4}}
  %y = gemcut.gather %table[%ids] : !gemcut.matrix<9x5, f32>, tensor<?xi32> -> tensor<?x4xf32>
  return
}

// -----

func.func @rows_are_selected_once(%x: tensor<?x4xf32, #gemcut.wanted>, %i: tensor<?xi32, #gemcut.wanted>) {
  // expected-error @+1 {{takes a tensor of all rows and the indices of the wanted ones}}
  %y = gemcut.select_rows %x[%i] : tensor<?x4xf32, #gemcut.wanted>, tensor<?xi32, #gemcut.wanted>
      -> tensor<?x4xf32, #gemcut.wanted>
  return
}

// -----

func.func @only_the_wanted_indices_select(%x: tensor<?x4xf32>, %i: tensor<?xi32>) {
  // expected-error @+1 {{takes a tensor of all rows and the indices of the wanted ones}}
  %y = gemcut.select_rows %x[%i] : tensor<?x4xf32>, tensor<?xi32> -> tensor<?x4xf32, #gemcut.wanted>
  return
}

// -----

func.func @a_selection_is_marked(%x: tensor<?x4xf32>, %i: tensor<?xi32, #gemcut.wanted>) {
  // expected-error @+1 {{gives 'tensor<?x4xf32, #gemcut.wanted>', not 'tensor<?x4xf32>'}}
  %y = gemcut.select_rows %x[%i] : tensor<?x4xf32>, tensor<?xi32, #gemcut.wanted> -> tensor<?x4xf32>
  return
}

// -----

func.func @linear_needs_a_matrix(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{needs a matrix}}
  "gemcut.linear"(%x) <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<?x4xf32>) -> ()
  return
}

// -----

func.func @linear_has_a_result_for_each_matrix(%x: tensor<?x4xf32>, %w: !gemcut.matrix<4x4, f32>) {
  // expected-error @+1 {{needs 1 results, but has 2}}
  %y:2 = gemcut.linear %x, %w : (tensor<?x4xf32>, !gemcut.matrix<4x4, f32>) -> (tensor<?x4xf32>, tensor<?x4xf32>)
  return
}

// -----

func.func @linear_reads_every_column(%x: tensor<?x4xf32>, %w: !gemcut.matrix<4x5, f32>) {
  // expected-error @+1 {{needs 5 inputs, but has 4}}
  %y = gemcut.linear %x, %w : (tensor<?x4xf32>, !gemcut.matrix<4x5, f32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @linear_gives_every_output(%x: tensor<?x4xf32>, %w: !gemcut.matrix<3x4, f32>) {
  // expected-error @+1 {{needs 3 outputs, but has 4}}
  %y = gemcut.linear %x, %w : (tensor<?x4xf32>, !gemcut.matrix<3x4, f32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @float_weights_take_float_rows(%x: tensor<?x32x!gemcut.q8>, %w: !gemcut.matrix<4x32, f16>) {
  // expected-error @+1 {{cannot multiply q8 rows by f16 weights}}
  %y = gemcut.linear %x, %w : (tensor<?x32x!gemcut.q8>, !gemcut.matrix<4x32, f16>) -> tensor<?x4xf32>
  return
}

// -----

func.func @rms_norm_has_a_gain_for_each_element(%x: tensor<?x4xf32>, %g: tensor<3xf32>) {
  // expected-error @+1 {{needs 4 gains, but has 3}}
  %y = gemcut.rms_norm %x, %g eps 0.5 : tensor<?x4xf32>, tensor<3xf32>
  return
}

// -----

func.func @layer_norm_has_a_gain_for_each_element(%x: tensor<?x4xf32>, %g: tensor<3xf32>) {
  // expected-error @+1 {{needs 4 gains, but has 3}}
  %y = gemcut.layer_norm %x, %g, %g eps 0.5 : tensor<?x4xf32>, tensor<3xf32>
  return
}

// -----

func.func @hadamard_takes_whole_blocks(%x: tensor<?x2x48xf32>) {
  // expected-error @+1 {{cannot cut 48 elements into blocks of 32}}
  %y = gemcut.hadamard %x : tensor<?x2x48xf32>
  return
}

// -----

func.func @a_gpu_has_a_scale_for_each_block(%x: tensor<?x64xf32>) {
  // expected-error @+1 {{cannot give q8_row on a GPU}}
  %y = gemcut.quantize %x {gemcut.on_gpu} : tensor<?x64xf32> -> tensor<?x64x!gemcut.q8_row>
  return
}

// -----

func.func @quantize_takes_whole_blocks(%x: tensor<?x40xf32>) {
  // expected-error @+1 {{cannot cut 40 elements into blocks of 32}}
  %y = gemcut.quantize %x : tensor<?x40xf32> -> tensor<?x40x!gemcut.q8>
  return
}

// -----

func.func @quantize_keeps_the_width(%x: tensor<?x64xf32>) {
  // expected-error @+1 {{needs 64 elements a row, but has 32}}
  %y = gemcut.quantize %x : tensor<?x64xf32> -> tensor<?x32x!gemcut.q8>
  return
}

// -----

func.func @linear_reads_no_lines(%x: tensor<?x32xf32>, %w: !gemcut.matrix<8x32, f16, lines>) {
  // expected-error @+1 {{cannot read a matrix in lines}}
  %y = gemcut.linear %x, %w : (tensor<?x32xf32>, !gemcut.matrix<8x32, f16, lines>) -> tensor<?x8xf32>
  return
}

// -----

func.func @i8_rows_need_unscaled_weights(%x: tensor<?x32xi8>, %w: !gemcut.matrix<8x32, q4_0>) {
  // expected-error @+1 {{cannot multiply i8 rows by q4_0 weights}}
  %y = gemcut.linear %x, %w : (tensor<?x32xi8>, !gemcut.matrix<8x32, q4_0>) -> tensor<?x8xf32>
  return
}

// -----

func.func @take_head_needs_that_head(%x: tensor<?x2x8xf32>) {
  // expected-error @+1 {{cannot take head 2 of 2}}
  %y = gemcut.take_head 2 of %x : tensor<?x2x8xf32> -> tensor<?x8xf32>
  return
}

// -----

func.func @take_head_keeps_the_head_size(%x: tensor<?x2x8xf32>) {
  // expected-error @+1 {{needs 8 elements a row, but has 32}}
  %y = gemcut.take_head 1 of %x : tensor<?x2x8xf32> -> tensor<?x32xf32>
  return
}

// -----

func.func @by_position_gives_one_number(%p: tensor<?xi32>, %v: tensor<3xf32>) {
  // expected-error @+1 {{needs 1 elements a row, but has 32}}
  %y = gemcut.by_position %p, %v every 4 : tensor<?xi32>, tensor<3xf32> -> tensor<?x32xf32>
  return
}

// -----

func.func @last_positions_reads_all_rows(%p: tensor<?xi32, #gemcut.wanted>) {
  // expected-error @+1 {{needs every row}}
  %y = gemcut.last_positions %p, %p : tensor<?xi32, #gemcut.wanted>
  return
}

// -----

func.func @pool_takes_the_wanted_indices(%x: tensor<?x32xf32>, %p: tensor<?xi32>) {
  // expected-error @+1 {{takes all rows with their positions}}
  %y = gemcut.pool %x at %p[%p] : tensor<?x32xf32>, tensor<?xi32>, tensor<?xi32> -> tensor<?x32xf32>
  return
}

// -----

func.func @pool_gives_the_wanted_rows(%x: tensor<?x32xf32>, %p: tensor<?xi32>, %w: tensor<?xi32, #gemcut.wanted>) {
  // expected-error @+1 {{gives 'tensor<?x32xf32, #gemcut.wanted>'}}
  %y = gemcut.pool %x at %p[%w] : tensor<?x32xf32>, tensor<?xi32>, tensor<?xi32, #gemcut.wanted> -> tensor<?x32xf32>
  return
}

// -----

func.func @join_rows_reads_all_rows(%x: tensor<?x8xf32, #gemcut.wanted>, %rows: tensor<?x4xi32>) {
  // expected-error @+1 {{needs every row}}
  %y = gemcut.join_rows %x[%rows] : tensor<?x8xf32, #gemcut.wanted>, tensor<?x4xi32> -> tensor<?x4x8xf32>
  return
}

// -----

func.func @join_rows_gives_a_head_for_each_index(%x: tensor<?x8xf32>, %rows: tensor<?x4xi32>) {
  // expected-error @+1 {{gives 'tensor<?x4x8xf32>', not 'tensor<?x3x8xf32>'}}
  %y = gemcut.join_rows %x[%rows] : tensor<?x8xf32>, tensor<?x4xi32> -> tensor<?x3x8xf32>
  return
}
