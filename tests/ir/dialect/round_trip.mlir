// Every type and op prints as it was written, and parses back from both its own form and the generic one.
// RUN: gemcut-opt %s -o %t
// RUN: FileCheck %s < %t
// RUN: gemcut-opt %t | diff %t -
// RUN: gemcut-opt %s --mlir-print-op-generic | gemcut-opt | diff %t -

!ids = tensor<?xi32>
!flat = tensor<?x32xf32>
!heads = tensor<?x4x8xf32>
!scores = tensor<?x4x?xf32>
!cache = !gemcut.cache<2x8xf16>

// CHECK-LABEL: func private @types(
// CHECK-SAME: !gemcut.matrix<3x5, bf16>, !gemcut.matrix<7x256, q6_k, panels>,
// CHECK-SAME: !gemcut.cache<1x2xf32>, !gemcut.cache<4x256xf16, window 512>,
// CHECK-SAME: tensor<?x64x!gemcut.q8>, tensor<?xi32, #gemcut.wanted>)
func.func private @types(!gemcut.matrix<3x5, bf16>, !gemcut.matrix<7x256, q6_k, panels>,
                         !gemcut.cache<1x2xf32>, !gemcut.cache<4x256xf16, window 512>,
                         tensor<?x64x!gemcut.q8>, tensor<?xi32, #gemcut.wanted>)

// CHECK: gemcut.weight @h.0.weight from "blk.0.weight" : !gemcut.matrix<32x6, f16>
gemcut.weight @h.0.weight from "blk.0.weight" : !gemcut.matrix<32x6, f16>
gemcut.weight @gain from "gain" : !gemcut.matrix<1x6, bf16>

// CHECK-LABEL: func @weight_ops(
// CHECK-NEXT: %0 = gemcut.load @h.0.weight : !gemcut.matrix<32x6, f16>
// CHECK-NEXT: %1 = gemcut.transpose %0 : !gemcut.matrix<32x6, f16> -> !gemcut.matrix<6x32, f16>
// CHECK-NEXT: %2 = gemcut.slice %1 from 4 : !gemcut.matrix<6x32, f16> -> !gemcut.matrix<2x32, f16>
// CHECK-NEXT: %3 = gemcut.encode %2 : !gemcut.matrix<2x32, f16> -> !gemcut.matrix<2x32, q4_0>
// CHECK-NEXT: %4 = gemcut.pack %3 : !gemcut.matrix<2x32, q4_0> -> !gemcut.matrix<2x32, q4_0, panels>
// CHECK-NEXT: %5 = gemcut.load @gain : tensor<6xf32>
// CHECK-NEXT: %6 = gemcut.slice %5 from 0 : tensor<6xf32> -> tensor<2xf32>
// CHECK-NEXT: %7 = gemcut.shift %6 by 1.000000e+00 : tensor<2xf32>
// CHECK-NEXT: %8 = gemcut.constant [1.000000e+00, 0.333333343, -1.18571961E-7, 0x4B800001] : tensor<4xf32>
func.func @weight_ops() {
  %0 = gemcut.load @h.0.weight : !gemcut.matrix<32x6, f16>
  %1 = gemcut.transpose %0 : !gemcut.matrix<32x6, f16> -> !gemcut.matrix<6x32, f16>
  %2 = gemcut.slice %1 from 4 : !gemcut.matrix<6x32, f16> -> !gemcut.matrix<2x32, f16>
  %3 = gemcut.encode %2 : !gemcut.matrix<2x32, f16> -> !gemcut.matrix<2x32, q4_0>
  %4 = gemcut.pack %3 : !gemcut.matrix<2x32, q4_0> -> !gemcut.matrix<2x32, q4_0, panels>
  %5 = gemcut.load @gain : tensor<6xf32>
  %6 = gemcut.slice %5 from 0 : tensor<6xf32> -> tensor<2xf32>
  %7 = gemcut.shift %6 by 1.0 : tensor<2xf32>
  %8 = gemcut.constant [1.0, 0.333333343, -1.18571961e-7, 16777218.0] : tensor<4xf32>
  return
}

// CHECK-LABEL: func @row_ops(
// CHECK-NEXT: %0 = gemcut.rsqrt %arg0 : tensor<?x32xf32>
// CHECK-NEXT: %1 = gemcut.tanh %0 : tensor<?x32xf32>
// CHECK-NEXT: %2 = gemcut.silu %1 : tensor<?x32xf32>
// CHECK-NEXT: %3 = gemcut.gelu_tanh %2 : tensor<?x32xf32>
// CHECK-NEXT: %4 = gemcut.scale %3 by -2.500000e-01 : tensor<?x32xf32>
// CHECK-NEXT: %5 = gemcut.mean %4 : tensor<?x32xf32> -> tensor<?x1xf32>
// CHECK-NEXT: %6 = gemcut.sub %4, %5 : tensor<?x32xf32>, tensor<?x1xf32>
// CHECK-NEXT: %7 = gemcut.mul %6, %arg1 : tensor<?x32xf32>, tensor<32xf32>
// CHECK-NEXT: %8 = gemcut.add %7, %arg0 : tensor<?x32xf32>, tensor<?x32xf32>
// CHECK-NEXT: %9 = gemcut.rms_norm %8, %arg1 eps 5.000000e-01 : tensor<?x32xf32>, tensor<32xf32>
// CHECK-NEXT: %10 = gemcut.layer_norm %9, %arg1, %arg2 eps 5.000000e-01 : tensor<?x32xf32>, tensor<32xf32>
// CHECK-NEXT: %11 = gemcut.reshape %10 : tensor<?x32xf32> -> tensor<?x4x8xf32>
// CHECK-NEXT: %12 = gemcut.select_rows %10[%arg3] : tensor<?x32xf32>, tensor<?xi32, #gemcut.wanted> ->
// CHECK-SAME:   tensor<?x32xf32, #gemcut.wanted>
func.func @row_ops(%x: !flat, %gain: tensor<32xf32>, %bias: tensor<32xf32>, %wanted: tensor<?xi32, #gemcut.wanted>) {
  %0 = gemcut.rsqrt %x : !flat
  %1 = gemcut.tanh %0 : !flat
  %2 = gemcut.silu %1 : !flat
  %3 = gemcut.gelu_tanh %2 : !flat
  %4 = gemcut.scale %3 by -0.25 : !flat
  %5 = gemcut.mean %4 : !flat -> tensor<?x1xf32>
  %6 = gemcut.sub %4, %5 : !flat, tensor<?x1xf32>
  %7 = gemcut.mul %6, %gain : !flat, tensor<32xf32>
  %8 = gemcut.add %7, %x : !flat, !flat
  %9 = gemcut.rms_norm %8, %gain eps 0.5 : !flat, tensor<32xf32>
  %10 = gemcut.layer_norm %9, %gain, %bias eps 0.5 : !flat, tensor<32xf32>
  %11 = gemcut.reshape %10 : !flat -> !heads
  %12 = gemcut.select_rows %10[%wanted] : !flat, tensor<?xi32, #gemcut.wanted> -> tensor<?x32xf32, #gemcut.wanted>
  return
}

// CHECK-LABEL: func @matrix_ops(
// CHECK-NEXT: %0 = gemcut.gather %arg1[%arg0] : !gemcut.matrix<5x32, q8_0>, tensor<?xi32> -> tensor<?x32xf32>
// CHECK-NEXT: %1 = gemcut.quantize %0 : tensor<?x32xf32> -> tensor<?x32x!gemcut.q8>
// CHECK-NEXT: %2:2 = gemcut.linear %1, %arg1, %arg2 : (tensor<?x32x!gemcut.q8>, !gemcut.matrix<5x32, q8_0>,
// CHECK-SAME:   !gemcut.matrix<3x32, q4_1>) -> (tensor<?x5xf32>, tensor<?x3xf32>)
func.func @matrix_ops(%ids: !ids, %a: !gemcut.matrix<5x32, q8_0>, %b: !gemcut.matrix<3x32, q4_1>) {
  %0 = gemcut.gather %a[%ids] : !gemcut.matrix<5x32, q8_0>, !ids -> !flat
  %1 = gemcut.quantize %0 : !flat -> tensor<?x32x!gemcut.q8>
  %2:2 = gemcut.linear %1, %a, %b : (tensor<?x32x!gemcut.q8>, !gemcut.matrix<5x32, q8_0>, !gemcut.matrix<3x32, q4_1>)
      -> (tensor<?x5xf32>, tensor<?x3xf32>)
  return
}

// CHECK-LABEL: func @attention_ops(
// CHECK-NEXT: %0 = gemcut.rope_angles %arg0, %arg5 : tensor<?xi32>, tensor<4xf32> -> tensor<?x8xf32>
// CHECK-NEXT: %1 = gemcut.rope %arg3, %0 : tensor<?x4x8xf32>, tensor<?x8xf32>
// CHECK-NEXT: %2 = gemcut.rope %arg4, %0 adjacent : tensor<?x2x8xf32>, tensor<?x8xf32>
// CHECK-NEXT: %3 = gemcut.cache_write %arg2, %2, %arg4 at %arg0, %arg1 : !gemcut.cache<2x8xf16>, tensor<?x2x8xf32>,
// CHECK-NEXT: %4 = gemcut.attention_scores %1, %3 at %arg0, %arg1 : {{.*}} -> tensor<?x4x?xf32>
// CHECK-NEXT: %5 = gemcut.mask %4 at %arg0 window 7 : tensor<?x4x?xf32>, tensor<?xi32>
// CHECK-NEXT: %6 = gemcut.softmax %5 : tensor<?x4x?xf32>
// CHECK-NEXT: %7 = gemcut.attention_values %6, %3 at %arg0, %arg1 : {{.*}} -> tensor<?x4x8xf32>
// CHECK-NEXT: %8 = gemcut.attention %1, %3 at %arg0, %arg1 scale 5.000000e-01 : tensor<?x4x8xf32>,
// CHECK-NEXT: %9 = gemcut.attention %1, %3 at %arg0, %arg1 scale 5.000000e-01 cap 5.000000e+01 : tensor<?x4x8xf32>,
func.func @attention_ops(%p: !ids, %s: !ids, %cache: !cache, %q: !heads, %k: tensor<?x2x8xf32>, %f: tensor<4xf32>) {
  %0 = gemcut.rope_angles %p, %f : !ids, tensor<4xf32> -> tensor<?x8xf32>
  %1 = gemcut.rope %q, %0 : !heads, tensor<?x8xf32>
  %2 = gemcut.rope %k, %0 adjacent : tensor<?x2x8xf32>, tensor<?x8xf32>
  %3 = gemcut.cache_write %cache, %2, %k at %p, %s : !cache, tensor<?x2x8xf32>, !ids
  %4 = gemcut.attention_scores %1, %3 at %p, %s : !heads, !cache, !ids -> !scores
  %5 = gemcut.mask %4 at %p window 7 : !scores, !ids
  %6 = gemcut.softmax %5 : !scores
  %7 = gemcut.attention_values %6, %3 at %p, %s : !scores, !cache, !ids -> !heads
  %8 = gemcut.attention %1, %3 at %p, %s scale 0.5 : !heads, !cache, !ids
  %9 = gemcut.attention %1, %3 at %p, %s scale 0.5 cap 50.0 : !heads, !cache, !ids
  return
}

func.func private @kernel(!flat, !cache) -> (!flat, !cache)

// CHECK-LABEL: func @kernel_ops(
// CHECK-NEXT: %0:2 = gemcut.fused {
// CHECK-NEXT:   %3 = gemcut.silu %arg0
// CHECK-NEXT:   %4 = gemcut.tanh %3
// CHECK-NEXT:   gemcut.yield %3, %4 : tensor<?x32xf32>, tensor<?x32xf32>
// CHECK-NEXT: } : tensor<?x32xf32>, tensor<?x32xf32>
// CHECK-NEXT: %1:2 = gemcut.dispatch @kernel(%0#1, %arg1) : (tensor<?x32xf32>, !gemcut.cache<2x8xf16>) -> (
// CHECK-NEXT: %2:2 = gemcut.dispatch @kernel(%1#0, %1#1) into [3, -1] : (
func.func @kernel_ops(%x: !flat, %cache: !cache) {
  %0:2 = gemcut.fused {
    %3 = gemcut.silu %x : !flat
    %4 = gemcut.tanh %3 : !flat
    gemcut.yield %3, %4 : !flat, !flat
  } : !flat, !flat
  %1:2 = gemcut.dispatch @kernel(%0#1, %cache) : (!flat, !cache) -> (!flat, !cache)
  %2:2 = gemcut.dispatch @kernel(%1#0, %1#1) into [3, -1] : (!flat, !cache) -> (!flat, !cache)
  return
}

// CHECK-LABEL: func @experts(
// CHECK-SAME:    !gemcut.matrix<32x8x32, i4, panels>, %{{.*}}: !gemcut.matrix<32x1, f32, lines>
// CHECK-NEXT:    gemcut.route %arg0 : tensor<?x32xf32> -> tensor<?x4xi32>, tensor<?x4x1xf32>
// CHECK-NEXT:    gemcut.gather
// CHECK-NEXT:    gemcut.round_div
// CHECK-NEXT:    gemcut.quantize {{.*}} -> tensor<?x32xi8>
// CHECK-NEXT:    gemcut.linear {{.*}} choosing tensor<?x4xi32>) -> tensor<?x4x8xf32>
// CHECK-NEXT:    gemcut.gelu_erf
// CHECK-NEXT:    gemcut.sum_heads
// CHECK-NEXT:    gemcut.take_head 3 of
func.func @experts(%x: !flat, %step: tensor<1xf32>, %stack: !gemcut.matrix<32x8x32, i4, panels>,
                   %table: !gemcut.matrix<32x1, f32, lines>) {
  %choices, %shares = gemcut.route %x : !flat -> tensor<?x4xi32>, tensor<?x4x1xf32>
  %scales = gemcut.gather %table[%choices] : !gemcut.matrix<32x1, f32, lines>, tensor<?x4xi32> -> tensor<?x4x1xf32>
  %whole = gemcut.round_div %x, %step : !flat, tensor<1xf32>
  %codes = gemcut.quantize %whole : !flat -> tensor<?x32xi8>
  %y = gemcut.linear %codes, %stack choosing %choices
      : (tensor<?x32xi8>, !gemcut.matrix<32x8x32, i4, panels> choosing tensor<?x4xi32>) -> !heads
  %bent = gemcut.gelu_erf %y : !heads
  %sum = gemcut.sum_heads %bent : !heads -> tensor<?x8xf32>
  %last = gemcut.take_head 3 of %bent : !heads -> tensor<?x8xf32>
  return
}

// CHECK-LABEL: func @sequences(
// CHECK-NEXT:    gemcut.by_position %arg1, %arg4 every 16 :
// CHECK-NEXT:    gemcut.last_positions %arg1, %arg2 :
// CHECK-NEXT:    gemcut.last_positions %arg1, %arg2 window 5 :
// CHECK-NEXT:    gemcut.pool %arg0 at %arg1[%arg3] :
// CHECK-NEXT:    gemcut.pool first %arg0 at %arg1[%arg3] :
func.func @sequences(%x: !flat, %p: !ids, %s: !ids, %w: tensor<?xi32, #gemcut.wanted>, %factors: tensor<3xf32>) {
  %factor = gemcut.by_position %p, %factors every 16 : !ids, tensor<3xf32> -> tensor<?x1xf32>
  %last = gemcut.last_positions %p, %s : !ids
  %near = gemcut.last_positions %p, %s window 5 : !ids
  %mean = gemcut.pool %x at %p[%w] : !flat, !ids, tensor<?xi32, #gemcut.wanted> -> tensor<?x32xf32, #gemcut.wanted>
  %first = gemcut.pool first %x at %p[%w]
      : !flat, !ids, tensor<?xi32, #gemcut.wanted> -> tensor<?x32xf32, #gemcut.wanted>
  return
}

// CHECK-LABEL: func @towers(
// CHECK-NEXT:    gemcut.join_rows %arg0[%arg1] :
// CHECK-NEXT:    gemcut.exp %arg0 :
// CHECK-NEXT:    gemcut.div %arg0, %arg0 :
// CHECK-NEXT:    gemcut.min %arg0, %arg2 :
// CHECK-NEXT:    gemcut.max %arg0, %arg2 :
func.func @towers(%x: !flat, %rows: tensor<?x4xi32, #gemcut.wanted>, %bound: tensor<1xf32>) {
  %cells = gemcut.join_rows %x[%rows] : !flat, tensor<?x4xi32, #gemcut.wanted> -> tensor<?x4x32xf32, #gemcut.wanted>
  %exp = gemcut.exp %x : !flat
  %div = gemcut.div %x, %x : !flat, !flat
  %min = gemcut.min %x, %bound : !flat, tensor<1xf32>
  %max = gemcut.max %x, %bound : !flat, tensor<1xf32>
  return
}
