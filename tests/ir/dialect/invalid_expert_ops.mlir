// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

func.func @route_chooses_no_more_than_there_are(%x: tensor<?x1xf32>) {
  // expected-error @+1 {{cannot choose 2 of 1 experts}}
  %c, %s = gemcut.route %x : tensor<?x1xf32> -> tensor<?x2xi32>, tensor<?x2x1xf32>
  return
}

// -----

func.func @route_gives_a_share_for_each_choice(%x: tensor<?x32xf32>) {
  // expected-error @+1 {{gives 'tensor<?x2x1xf32>', not 'tensor<?x3x1xf32>'}}
  %c, %s = gemcut.route %x : tensor<?x32xf32> -> tensor<?x2xi32>, tensor<?x3x1xf32>
  return
}

// -----

func.func @choosing_needs_a_stack(%x: tensor<?x32xf32>, %w: !gemcut.matrix<8x32, f16>, %c: tensor<?x2xi32>) {
  // expected-error @+1 {{needs stacks of experts to choose from}}
  %y = gemcut.linear %x, %w choosing %c
      : (tensor<?x32xf32>, !gemcut.matrix<8x32, f16> choosing tensor<?x2xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @a_stack_needs_choices(%x: tensor<?x32xf32>, %w: !gemcut.matrix<4x8x32, f16>) {
  // expected-error @+1 {{cannot read a stack of experts}}
  %y = gemcut.linear %x, %w : (tensor<?x32xf32>, !gemcut.matrix<4x8x32, f16>) -> tensor<?x8xf32>
  return
}

// -----

func.func @experts_give_heads(%x: tensor<?x32xf32>, %w: !gemcut.matrix<4x8x32, f16>, %c: tensor<?x2xi32>) {
  // expected-error @+1 {{needs 3 axes, but has 2}}
  %y = gemcut.linear %x, %w choosing %c
      : (tensor<?x32xf32>, !gemcut.matrix<4x8x32, f16> choosing tensor<?x2xi32>) -> tensor<?x8xf32>
  return
}

// -----

func.func @experts_give_a_head_for_each_choice(
    %x: tensor<?x32xf32>, %w: !gemcut.matrix<4x8x32, f16>, %c: tensor<?x2xi32>) {
  // expected-error @+1 {{needs 2 heads, but has 3}}
  %y = gemcut.linear %x, %w choosing %c
      : (tensor<?x32xf32>, !gemcut.matrix<4x8x32, f16> choosing tensor<?x2xi32>) -> tensor<?x3x8xf32>
  return
}

// -----

func.func @experts_take_a_head_for_each_choice(
    %x: tensor<?x3x32xf32>, %w: !gemcut.matrix<4x8x32, f16>, %c: tensor<?x2xi32>) {
  // expected-error @+1 {{needs 2 heads, but has 3}}
  %y = gemcut.linear %x, %w choosing %c
      : (tensor<?x3x32xf32>, !gemcut.matrix<4x8x32, f16> choosing tensor<?x2xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @a_plain_linear_takes_no_heads(%x: tensor<?x3x32xf32>, %w: !gemcut.matrix<8x32, f16>) {
  // expected-error @+1 {{needs 2 axes, but has 3}}
  %y = gemcut.linear %x, %w : (tensor<?x3x32xf32>, !gemcut.matrix<8x32, f16>) -> tensor<?x8xf32>
  return
}

// -----

func.func @stacks_have_equally_many_experts(
    %x: tensor<?x32xf32>, %v: !gemcut.matrix<4x8x32, f16>, %w: !gemcut.matrix<5x8x32, f16>, %c: tensor<?x2xi32>) {
  // expected-error @+1 {{needs 4 experts, but has 5}}
  %y:2 = gemcut.linear %x, %v, %w choosing %c
      : (tensor<?x32xf32>, !gemcut.matrix<4x8x32, f16>, !gemcut.matrix<5x8x32, f16> choosing tensor<?x2xi32>)
      -> (tensor<?x2x8xf32>, tensor<?x2x8xf32>)
  return
}

// -----

func.func @gather_gives_a_head_for_each_choice(%t: !gemcut.matrix<8x32, f16>, %c: tensor<?x2xi32>) {
  // expected-error @+1 {{needs 3 axes, but has 2}}
  %y = gemcut.gather %t[%c] : !gemcut.matrix<8x32, f16>, tensor<?x2xi32> -> tensor<?x32xf32>
  return
}

// -----

func.func @gather_reads_no_stack(%t: !gemcut.matrix<4x8x32, f16>, %i: tensor<?xi32>) {
  // expected-error @+1 {{cannot read a stack of experts}}
  %y = gemcut.gather %t[%i] : !gemcut.matrix<4x8x32, f16>, tensor<?xi32> -> tensor<?x32xf32>
  return
}

// -----

func.func @a_stack_is_not_transposed(%t: !gemcut.matrix<4x8x32, f16>) {
  // expected-error @+1 {{cannot read a stack of experts}}
  %y = gemcut.transpose %t : !gemcut.matrix<4x8x32, f16> -> !gemcut.matrix<4x32x8, f16>
  return
}

// -----

func.func @sum_heads_keeps_the_head_size(%x: tensor<?x2x8xf32>) {
  // expected-error @+1 {{needs 8 elements a row, but has 32}}
  %y = gemcut.sum_heads %x : tensor<?x2x8xf32> -> tensor<?x32xf32>
  return
}

// -----

func.func @permute_has_an_index_for_each_element(%x: tensor<?x8xf32>, %order: tensor<4xf32>) {
  // expected-error @+1 {{needs 8 indices, but has 4}}
  %y = gemcut.permute %x by %order : tensor<?x8xf32>, tensor<4xf32> -> tensor<?x8xf32>
  return
}

// -----

func.func @permute_has_an_order_for_each_head(%x: tensor<?x2x8xf32>, %order: tensor<?x3x8xf32>) {
  // expected-error @+1 {{needs 3 heads, but has 2}}
  %y = gemcut.permute %x by %order : tensor<?x2x8xf32>, tensor<?x3x8xf32> -> tensor<?x3x8xf32>
  return
}

// -----

func.func @permute_gives_a_head_for_each_order(%x: tensor<?x8xf32>, %order: tensor<?x3x8xf32>) {
  // expected-error @+1 {{gives 'tensor<?x3x8xf32>', not 'tensor<?x8xf32>'}}
  %y = gemcut.permute %x by %order : tensor<?x8xf32>, tensor<?x3x8xf32> -> tensor<?x8xf32>
  return
}
