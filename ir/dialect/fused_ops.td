// The ops that passes make from the primitives.

def Gemcut_RmsNormOp : Gemcut_Op<"rms_norm",
    [Pure, RowWise, RowReduction, NormOpInterface, AllTypesMatch<["input", "result"]>]> {
  let summary = "input / sqrt(mean(input^2) + epsilon), along the last axis, times the gain if there is one";
  let arguments = (ins Dense:$input, Optional<WeightVector>:$gain, F32Attr:$epsilon);
  let results = (outs Dense:$result);
  let assemblyFormat = "$input (`,` $gain^)? `eps` $epsilon attr-dict `:` type($input) (`,` type($gain)^)?";
  let extraClassDeclaration = [{
    ::mlir::Value getBias() { return nullptr; }
  }];
  let hasVerifier = 1;
}

def Gemcut_LayerNormOp : Gemcut_Op<"layer_norm",
    [Pure, RowWise, RowReduction, NormOpInterface, AllTypesMatch<["input", "result"]>, AllTypesMatch<["gain", "bias"]>]> {
  let summary = "rms_norm(input - mean(input), gain) + bias";
  let arguments = (ins Dense:$input, WeightVector:$gain, WeightVector:$bias, F32Attr:$epsilon);
  let results = (outs Dense:$result);
  let assemblyFormat = "$input `,` $gain `,` $bias `eps` $epsilon attr-dict `:` type($input) `,` type($gain)";
  let hasVerifier = 1;
}

def Gemcut_AttentionOp : CacheReadOp<"attention", [FlashAttentionOpInterface, AllTypesMatch<["input", "result"]>]> {
  let summary = "Flash attention: scores, mask, softmax and values in one op, with no scores in memory";
  let description = [{
    A score s becomes `s * scale` and then, with a cap c, `c * tanh(s / c)`. The window is the cache's.
  }];
  let arguments = (ins Heads:$input, Gemcut_CacheType:$cache, Indices:$positions, Indices:$sequences,
                       Optional<Indices>:$until, F32Attr:$scale, OptionalAttr<F32Attr>:$cap);
  let results = (outs Heads:$result);
  let assemblyFormat = [{
    $input `,` $cache `at` $positions `,` $sequences (`until` $until^)? `scale` $scale (`cap` $cap^)? attr-dict
    `:` type($input) `,` qualified(type($cache)) `,` type($positions)
  }];
  let extraClassDeclaration = [{
    int64_t splits() { return 1; }
  }];
}

def Gemcut_AttentionPartsOp : CacheReadOp<"attention_parts", [FlashAttentionOpInterface]> {
  let summary = "Flash decoding: attention over each split of the keys, not yet divided by the softmax denominator";
  let description = [{
    With n splits, key k is in split `k / 64 % n`. The results have all the heads of the first split, then of the next.
    `accumulators` is the sum of the values, each times `exp(score - max)`. `softmax_stats` is that maximum score, and
    the denominator, which is the sum of those factors. They are minus infinity and 0 if the row sees no key of the
    split. A device need then give only the denominator, and a maximum below all others.
  }];
  let arguments = (ins Heads:$input, Gemcut_CacheType:$cache, Indices:$positions, Indices:$sequences,
                       Optional<Indices>:$until, F32Attr:$scale, OptionalAttr<F32Attr>:$cap);
  let results = (outs Heads:$accumulators, Heads:$softmax_stats);
  let assemblyFormat = [{
    $input `,` $cache `at` $positions `,` $sequences (`until` $until^)? `scale` $scale (`cap` $cap^)? attr-dict
    `:` type($input) `,` qualified(type($cache)) `,` type($positions)
    `->` type($accumulators) `,` type($softmax_stats)
  }];
  let extraClassDeclaration = [{
    int64_t splits() { return getAccumulators().getType().getDimSize(1) / getInput().getType().getDimSize(1); }
  }];
}

def Gemcut_MergePartsOp : Gemcut_Op<"merge_parts", [Pure, RowWise, SameRows]> {
  let summary = "The attention over all the keys, from the results of `attention_parts`";
  let arguments = (ins Heads:$accumulators, Heads:$softmax_stats);
  let results = (outs Heads:$result);
  let assemblyFormat = [{
    $accumulators `,` $softmax_stats attr-dict `:` type($accumulators) `,` type($softmax_stats) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Gemcut_QuantizeOp : Gemcut_Op<"quantize", [Pure, RowWise, SameRows]> {
  let summary = "Rounds each 32 elements to integer multiples of their largest magnitude / 127";
  let description = [{
    Ties go to the even multiple. A NaN makes its whole block NaN.

    To q8_row, the whole row is one block, which saves a linear a multiplication for each 32. Only the CPU does that.

    To i8, it takes the result of a `round_div`, and changes no value. A linear of i8 rows sums in integers.
  }];
  let arguments = (ins Dense:$input);
  let results = (outs Quantized:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_FusedOp : Gemcut_Op<"fused", [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "Ops that will share one kernel";
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict `:` type($outputs)";
  let extraClassDeclaration = [{
    ::mlir::OperandRange getYielded() { return getBody().front().back().getOperands(); }
  }];
  let hasRegionVerifier = 1;
}

def Gemcut_YieldOp : Gemcut_Op<"yield", [Pure, Terminator, HasParent<"FusedOp">]> {
  let summary = "Names the results of a `fused`";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Gemcut_DispatchOp : Gemcut_Op<"dispatch", [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel, which is a private function";
  let description = [{
    Once memory is planned, `into` has the buffer of each result, or -1 for a cache, which is written in place.
    Example: `%y = gemcut.dispatch @silu(%x) into [2] : (tensor<?x64xf32>) -> tensor<?x64xf32>`
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$inputs, OptionalAttr<DenseI64ArrayAttr>:$buffers);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = "$kernel `(` $inputs `)` (`into` $buffers^)? attr-dict `:` functional-type($inputs, $outputs)";
  let hasVerifier = 1;
}
