// The whole pipeline on a model of one small layer, with a tied head.
// RUN: gemcut-opt %s --gemcut-pipeline -o %t
// RUN: FileCheck %s --implicit-check-not=gemcut.dispatch < %t
//
// Its output parses back, and is final.
// RUN: gemcut-opt %t --gemcut-pipeline | diff %t -
//
// Each dispatch is still named for a module.
// RUN: gemcut-opt %s --gemcut-pipeline --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=NAMES
// NAMES: gemcut.dispatch @attention_parts({{.*}} loc("self_attn")
// NAMES: gemcut.dispatch @linear.silu.mul.quantize({{.*}} loc(fused["gate_proj", "up_proj"
//
// With every fusion off and f32 activations, each kernel is one primitive.
// RUN: sed 's/gemcut.activations = "int8"/gemcut.activations = "f32", gemcut.fusions = []/' %s \
// RUN:   | gemcut-opt --gemcut-pipeline | FileCheck %s --check-prefix=PRECISE --implicit-check-not=gemcut.q8 \
// RUN:     --implicit-check-not='private @{{[a-z_]+\.}}' --implicit-check-not=rms_norm
// PRECISE: gemcut.dispatch @rsqrt(
// PRECISE: gemcut.dispatch @attention_scores(
// PRECISE: gemcut.dispatch @softmax(

!ids = tensor<?xi32>
!wanted = tensor<?xi32, #gemcut.wanted>
!row = tensor<?x32xf32>
!one = tensor<?x1xf32>
!heads = tensor<?x8x4xf32>
!scores = tensor<?x8x?xf32>
!logits = tensor<?x32xf32, #gemcut.wanted>
!w = !gemcut.matrix<32x32, q4_0>
!cache = !gemcut.cache<8x4xf16>

gemcut.weight @table from "table" : !w
gemcut.weight @gain from "gain" : !gemcut.matrix<1x32, f32>
gemcut.weight @q from "q" : !w
gemcut.weight @k from "k" : !w
gemcut.weight @v from "v" : !w
gemcut.weight @o from "o" : !w
gemcut.weight @gate from "gate" : !w
gemcut.weight @up from "up" : !w
gemcut.weight @down from "down" : !w

// CHECK-LABEL: func @step(
// CHECK: %[[TABLE:.+]] = gemcut.pack
// CHECK: %[[X:.+]]:3 = gemcut.dispatch @gather.rms_norm.quantize(%[[TABLE]], %arg0, %{{.+}}) into [0, 1, 2]
//
// Q is computed for the wanted rows, and K and V, in one dispatch, for all.
// CHECK: gemcut.dispatch @select_rows.quantize(%[[X]]#1, %arg3)
// CHECK: gemcut.dispatch @linear({{.*}} -> tensor<?x32xf32, #gemcut.wanted>
// CHECK: gemcut.dispatch @linear_0(%[[X]]#2, {{.*}} -> (tensor<?x32xf32>, tensor<?x32xf32>)
// CHECK: gemcut.dispatch @rope_angles(
// CHECK: gemcut.dispatch @select_rows.rope(
// CHECK: %[[NEXT:.+]] = gemcut.dispatch @rope.cache_write({{.*}}) into [-1]
//
// All that follows the write is for the wanted rows alone.
// CHECK: gemcut.dispatch @select_rows(%arg1, %arg3, %arg2)
// CHECK: gemcut.dispatch @attention_parts(%{{.+}}, %[[NEXT]], {{.*}} -> (tensor<?x16x4xf32, #gemcut.wanted>
// CHECK: gemcut.dispatch @merge_parts.quantize(
// CHECK: gemcut.dispatch @linear(
// CHECK: %[[H:.+]]:2 = gemcut.dispatch @select_rows.add.quantize(%[[X]]#0, %arg3,
// CHECK: gemcut.dispatch @linear.silu.mul.quantize(%[[H]]#1,
// CHECK: %[[Y:.+]] = gemcut.dispatch @linear.add.quantize(%{{.+}}, %[[H]]#0)
// CHECK: %[[LOGITS:.+]] = gemcut.dispatch @linear(%[[Y]], %[[TABLE]])
// CHECK: return %[[LOGITS]], %[[NEXT]]
func.func @step(%tokens: !ids, %p: !ids, %s: !ids, %wanted: !wanted, %cache: !cache) -> (!logits, !cache)
    attributes {gemcut.activations = "int8"} {
  %table = gemcut.load @table : !w
  %x = gemcut.gather %table[%tokens] : !w, !ids -> !row

  %gain = gemcut.load @gain : tensor<32xf32>
  %square = gemcut.mul %x, %x : !row, !row
  %mean = gemcut.mean %square : !row -> !one
  %guarded = gemcut.shift %mean by 1.0e-6 : !one
  %root = gemcut.rsqrt %guarded : !one
  %unit = gemcut.mul %x, %root : !row, !one
  %normed = gemcut.mul %unit, %gain : !row, tensor<32xf32>

  %wq = gemcut.load @q : !w
  %q0 = gemcut.linear %normed, %wq : (!row, !w) -> !row
  %q1 = gemcut.reshape %q0 : !row -> !heads
  %wk = gemcut.load @k : !w
  %k0 = gemcut.linear %normed, %wk : (!row, !w) -> !row
  %k1 = gemcut.reshape %k0 : !row -> !heads
  %wv = gemcut.load @v : !w
  %v0 = gemcut.linear %normed, %wv : (!row, !w) -> !row
  %v = gemcut.reshape %v0 : !row -> !heads
  %frequencies = gemcut.constant [1.0, 1.0e-2] : tensor<2xf32>
  %angles = gemcut.rope_angles %p, %frequencies : !ids, tensor<2xf32> -> tensor<?x4xf32>
  %q = gemcut.rope %q1, %angles : !heads, tensor<?x4xf32>
  %k = gemcut.rope %k1, %angles : !heads, tensor<?x4xf32>
  %next = gemcut.cache_write %cache, %k, %v at %p, %s : !cache, !heads, !ids

  %scores = gemcut.attention_scores %q, %next at %p, %s : !heads, !cache, !ids -> !scores
  %scaled = gemcut.scale %scores by 0.5 : !scores
  %masked = gemcut.mask %scaled at %p window 0 : !scores, !ids
  %shares = gemcut.softmax %masked : !scores
  %mixed = gemcut.attention_values %shares, %next at %p, %s : !scores, !cache, !ids -> !heads loc("self_attn")
  %flat = gemcut.reshape %mixed : !heads -> !row
  %wo = gemcut.load @o : !w
  %attended = gemcut.linear %flat, %wo : (!row, !w) -> !row
  %h = gemcut.add %x, %attended : !row, !row

  %wg = gemcut.load @gate : !w
  %g = gemcut.linear %h, %wg : (!row, !w) -> !row loc("gate_proj")
  %gate = gemcut.silu %g : !row
  %wu = gemcut.load @up : !w
  %up = gemcut.linear %h, %wu : (!row, !w) -> !row loc("up_proj")
  %product = gemcut.mul %gate, %up : !row, !row
  %wd = gemcut.load @down : !w
  %down = gemcut.linear %product, %wd : (!row, !w) -> !row
  %y = gemcut.add %h, %down : !row, !row

  %head = gemcut.load @table : !w
  %all = gemcut.linear %y, %head : (!row, !w) -> !row
  %logits = gemcut.select_rows %all[%wanted] : !row, !wanted -> !logits
  return %logits, %next : !logits, !cache
}
