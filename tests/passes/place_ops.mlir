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
    %y = gemcut.add %x, %x : !row, !row loc("layers.0.mlp")
    %z = gemcut.mul %y, %y : !row, !row loc("layers.1.mlp")
    %logits = gemcut.linear %z, %w : (!row, !w) -> !row loc("lm_head")
    return %logits : !row
  }
}

// -----

!ids = tensor<?xi32>
!wanted = tensor<?xi32, #gemcut.wanted>
!heads = tensor<?x1x32xf32>
!cache = !gemcut.cache<1x32xf16>

module attributes {gemcut.gpu = {layers = 1, expert_layers = 1}} {
  // expected-error @+1 {{a cache is used on both devices}}
  func.func @a_reader_left_behind(%t: !ids, %p: !ids, %s: !ids, %w: !wanted, %c: !cache, %x: !heads) -> !heads {
    %next = gemcut.cache_write %c, %x, %x at %p, %s : !cache, !heads, !ids loc("layers.0.self_attn")
    %y = gemcut.attention %x, %next at %p, %s scale 0.5 : !heads, !cache, !ids loc("layers.1.self_attn")
    return %y : !heads
  }
}
