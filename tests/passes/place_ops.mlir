// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-place-ops | FileCheck %s

!row = tensor<?x32xf32>

// CHECK-LABEL: func @all_goes_to_the_gpu(
// CHECK-NEXT:    gemcut.add {{.*}}gemcut.on_gpu
module attributes {gemcut.gpu = {}} {
  func.func @all_goes_to_the_gpu(%x: !row) -> !row {
    %y = gemcut.add %x, %x : !row, !row
    return %y : !row
  }
}

// -----

!row = tensor<?x32xf32>
!w = !gemcut.matrix<32x32, f16>

// CHECK-LABEL: func @the_cpu_takes_the_table_the_last_layer_and_the_head(
// CHECK-NOT:     on_gpu
// CHECK:         gemcut.add {{.*}}gemcut.on_gpu
// CHECK-NOT:     on_gpu
module attributes {gemcut.gpu = {layers = 1, expert_layers = 1}} {
  func.func @the_cpu_takes_the_table_the_last_layer_and_the_head(%ids: tensor<?xi32>, %w: !w) -> !row {
    %x = gemcut.gather %w[%ids] : !w, tensor<?xi32> -> !row
    %y = gemcut.add %x, %x {gemcut.layer = 0} : !row, !row
    %z = gemcut.mul %y, %y {gemcut.layer = 1} : !row, !row
    %logits = gemcut.linear %z, %w : (!row, !w) -> !row
    return %logits : !row
  }
}

// -----

!row = tensor<?x32xf32>

// The tower runs ahead of layer 0, and goes with it. Taken for layer 3, it would send every later op to the CPU.
// CHECK-LABEL: func @a_location_that_names_a_layer_does_not_place_an_op(
// CHECK-NEXT:    gemcut.tanh {{.*}}gemcut.on_gpu
// CHECK-NEXT:    gemcut.add {{.*}}gemcut.on_gpu
// CHECK-NOT:     on_gpu
module attributes {gemcut.gpu = {layers = 1, expert_layers = 1}} {
  func.func @a_location_that_names_a_layer_does_not_place_an_op(%image: !row) -> !row {
    %x = gemcut.tanh %image : !row loc("vision_tower.layers.3.mlp")
    %y = gemcut.add %x, %x {gemcut.layer = 0} : !row, !row loc("layers.7.mlp")
    %z = gemcut.mul %y, %y {gemcut.layer = 1} : !row, !row loc("layers.0.mlp")
    return %z : !row
  }
}

// -----

!row = tensor<?x32xf32>

module attributes {gemcut.gpu = {layers = 1, expert_layers = 1}} {
  // expected-error @+1 {{offloading needs gemcut.layer on the ops of each layer, but no op has it}}
  func.func @layers_only_in_locations(%x: !row) -> !row {
    %y = gemcut.add %x, %x : !row, !row loc("layers.0.mlp")
    %z = gemcut.mul %y, %y : !row, !row loc("layers.1.mlp")
    return %z : !row
  }
}

// -----

!row = tensor<?x32xf32>

func.func @a_layer_that_is_no_index(%x: !row) -> !row {
  // expected-error @+1 {{needs an i64 of 0 or more as its gemcut.layer, but has "3"}}
  %y = gemcut.tanh %x {gemcut.layer = "3"} : !row
  return %y : !row
}

// -----

!ids = tensor<?xi32>
!wanted = tensor<?xi32, #gemcut.wanted>
!heads = tensor<?x1x32xf32>
!cache = !gemcut.cache<1x32xf16>

module attributes {gemcut.gpu = {layers = 1, expert_layers = 1}} {
  // expected-error @+1 {{a cache is used on both devices}}
  func.func @a_reader_left_behind(%t: !ids, %p: !ids, %s: !ids, %w: !wanted, %c: !cache, %x: !heads) -> !heads {
    %next = gemcut.cache_write %c, %x, %x at %p, %s {gemcut.layer = 0} : !cache, !heads, !ids
    %y = gemcut.attention %x, %next at %p, %s scale 0.5 {gemcut.layer = 1} : !heads, !cache, !ids
    return %y : !heads
  }
}
