// What models emit. Every tensor's first axis is the rows of the batch, and rows affect each other only through a cache
// or a `pool` or `join_rows`.

class UnaryOp<string mnemonic, string formula>
    : Gemcut_Op<mnemonic, [Pure, Pointwise, RowWise, AllTypesMatch<["input", "result"]>]> {
  let summary = formula;
  let arguments = (ins Activations:$input);
  let results = (outs Activations:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Gemcut_RsqrtOp : UnaryOp<"rsqrt", "1 / sqrt(x)">;
def Gemcut_ExpOp : UnaryOp<"exp", "exp(x), for x up to 88">;
def Gemcut_TanhOp : UnaryOp<"tanh", "tanh(x)">;
def Gemcut_SiluOp : UnaryOp<"silu", "x / (1 + exp(-x))">;
def Gemcut_GeluTanhOp : UnaryOp<"gelu_tanh", "x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))">;
def Gemcut_GeluErfOp : UnaryOp<"gelu_erf", "x / 2 * (1 + erf(x / sqrt(2)))">;

class ScalarOp<string mnemonic, string formula>
    : Gemcut_Op<mnemonic, [Pure, Pointwise, RowWise, AllTypesMatch<["input", "result"]>]> {
  let summary = formula;
  let arguments = (ins Floats:$input, F32Attr:$amount);
  let results = (outs Floats:$result);
  let assemblyFormat = "$input `by` $amount attr-dict `:` type($input)";
  let extraClassDeclaration = [{
    float amount() { return getAmount().convertToFloat(); }
  }];
}

def Gemcut_ScaleOp : ScalarOp<"scale", "x * amount">;
def Gemcut_ShiftOp : ScalarOp<"shift", "x + amount">;

class BinaryOp<string mnemonic, string formula>
    : Gemcut_Op<mnemonic, [Pure, Pointwise, RowWise, AllTypesMatch<["lhs", "result"]>]> {
  let summary = formula;
  let description = [{
    `rhs` has the type of `lhs`, or is a weight vector along the last axis, or is either with a last axis of 1.
  }];
  let arguments = (ins Activations:$lhs, Floats:$rhs);
  let results = (outs Activations:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)";
  let hasVerifier = 1;
}

def Gemcut_AddOp : BinaryOp<"add", "lhs + rhs">;
def Gemcut_SubOp : BinaryOp<"sub", "lhs - rhs">;
def Gemcut_MulOp : BinaryOp<"mul", "lhs * rhs">;
def Gemcut_DivOp : BinaryOp<"div", "lhs / rhs">;
def Gemcut_MinOp : BinaryOp<"min", "The lesser of lhs and rhs. A NaN in lhs is kept">;
def Gemcut_MaxOp : BinaryOp<"max", "The greater of lhs and rhs. A NaN in lhs is kept">;
def Gemcut_RoundDivOp : BinaryOp<"round_div", "lhs / rhs, to the nearest integer from -128 to 127, ties to even">;

def Gemcut_MeanOp : Gemcut_Op<"mean", [Pure, RowWise, RowReduction]> {
  let summary = "Averages along the last axis, leaving it with one element";
  let arguments = (ins Dense:$input);
  let results = (outs Dense:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_HadamardOp : Gemcut_Op<"hadamard", [Pure, RowWise, AllTypesMatch<["input", "result"]>]> {
  let summary = "Rotates each 32 elements by the Walsh-Hadamard transform";
  let description = [{
    Within a block, `result[i] = sum over j of (-1)^popcount(i & j) * input[j] / sqrt(32)`. It is its own inverse.

    `one_scale` changes no value. It says that the rows are even enough for `quantize-activations` to use q8_row.
  }];
  let arguments = (ins Dense:$input, UnitAttr:$one_scale);
  let results = (outs Dense:$result);
  let assemblyFormat = "$input (`one_scale` $one_scale^)? attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Gemcut_ReshapeOp : Gemcut_Op<"reshape", [Pure, RowWise, SameRows]> {
  let summary = "Splits each row into heads, or joins them, moving nothing";
  let arguments = (ins Dense:$input);
  let results = (outs Dense:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_TakeHeadOp : Gemcut_Op<"take_head", [Pure, RowWise, SameRows]> {
  let summary = "result[r] = input[r, head]";
  let arguments = (ins Heads:$input, ConfinedAttr<I64Attr, [IntNonNegative]>:$head);
  let results = (outs Flat:$result);
  let assemblyFormat = "$head `of` $input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_SumHeadsOp : Gemcut_Op<"sum_heads", [Pure, RowWise, SameRows]> {
  let summary = "Adds up each row's heads, in order";
  let arguments = (ins Heads:$input);
  let results = (outs Flat:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_PermuteOp : Gemcut_Op<"permute", [Pure, RowWise, SameRows]> {
  let summary = "result[r, i] = input[r, order[i]], along the last axis";
  let description = [{
    `order` holds whole numbers, and one that is out of range counts as the nearest in range. It is a weight vector, or
    has the type of the result, and so an order for each head of each row. The input may then be flat.
  }];
  let arguments = (ins Dense:$input, AnyTypeOf<[Heads, WeightVector], "", "::mlir::RankedTensorType">:$order);
  let results = (outs Dense:$result);
  let assemblyFormat = "$input `by` $order attr-dict `:` type(operands) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_GatherOp : Gemcut_Op<"gather", [Pure, RowWise, SameRows]> {
  let summary = "result[r] = table[ids[r]], with a head for each id where a row has several";
  let arguments = (ins Gemcut_MatrixType:$table, AnyIndices:$ids);
  let results = (outs Dense:$result);
  let assemblyFormat = "$table `[` $ids `]` attr-dict `:` qualified(type($table)) `,` type($ids) `->` type($result)";
  let extraClassDeclaration = [{
    // True for a lookup by token or position, and false for one by each row's chosen experts.
    bool hasOneIdPerRow() { return getIds().getType().getRank() == 1; }
  }];
  let hasVerifier = 1;
}

def Gemcut_ByPositionOp : Gemcut_Op<"by_position", [Pure, RowWise, SameRows]> {
  let summary = "result[r, 0] = values[positions[r] / period], or the last value for a position past them all";
  let arguments = (ins Indices:$positions, WeightVector:$values, ConfinedAttr<I64Attr, [IntPositive]>:$period);
  let results = (outs Flat:$result);
  let assemblyFormat = "operands `every` $period attr-dict `:` type(operands) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_RouteOp : Gemcut_Op<"route", [Pure, RowWise, RowReduction, SameRows]> {
  let summary = "Chooses each row's highest-scoring experts, and gives their softmax among themselves";
  let description = [{
    The highest comes first, and ties go to the lowest index. `shares` is the routing weights, as [rows, chosen, 1].
  }];
  let arguments = (ins Flat:$scores);
  let results = (outs Choices:$choices, Heads:$shares);
  let assemblyFormat = "$scores attr-dict `:` type($scores) `->` type(results)";
  let hasVerifier = 1;
}

def Gemcut_LastPositionsOp : Gemcut_Op<"last_positions", [Pure, AllTypesMatch<["positions", "sequences", "result"]>]> {
  let summary = "For each row, the position of the last row of its sequence, whose rows are consecutive";
  let description = [{
    With a window, the result is fewer than that many positions past the row's own.
  }];
  let arguments = (ins Indices:$positions, Indices:$sequences,
                       ConfinedAttr<DefaultValuedOptionalAttr<I64Attr, "0">, [IntNonNegative]>:$window);
  let results = (outs Indices:$result);
  let assemblyFormat = "operands (`window` $window^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Gemcut_PoolOp : Gemcut_Op<"pool", [Pure]> {
  let summary = "For each wanted row, the mean of its sequence up to it or, with `first`, that sequence's first row";
  let description = [{
    The batch must hold those rows consecutively, from position 0.
  }];
  let arguments = (ins Flat:$input, Indices:$positions, Indices:$wanted, UnitAttr:$first);
  let results = (outs Flat:$result);
  let assemblyFormat = [{
    (`first` $first^)? $input `at` $positions `[` $wanted `]` attr-dict `:` type(operands) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Gemcut_JoinRowsOp : Gemcut_Op<"join_rows", [Pure]> {
  let summary = "Makes each row of several: result[r, h] = input[rows[r, h]], or zeros where that index is negative";
  let description = [{
    This is the neighbourhood of a convolution or a pooling. The input has every row, and the result has the rows of
    `rows`, which may be the wanted ones alone.
  }];
  let arguments = (ins Flat:$input, Choices:$rows);
  let results = (outs Heads:$result);
  let assemblyFormat = "$input `[` $rows `]` attr-dict `:` type(operands) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_SelectRowsOp : Gemcut_Op<"select_rows", [Pure, RowWise]> {
  let summary = "Keeps the wanted rows: result[w] = input[wanted[w]]";
  let arguments = (ins AnyTypeOf<[Activations, AnyIndices], "", "::mlir::RankedTensorType">:$input, Indices:$wanted);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input `[` $wanted `]` attr-dict `:` type($input) `,` type($wanted) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_LinearOp : Gemcut_Op<"linear", [Pure, SameRows, AttrSizedOperandSegments]> {
  let summary = "Multiplies each row by one or more matrices";
  let description = [{
    `outputs[p][r, n] = sum over k of input[r, k] * weights[p][n, k]`, summed in f32. Each matrix has its own encoding.
    Example: `%y = gemcut.linear %x, %w : (tensor<?x64xf32>, !gemcut.matrix<96x64, f16>) -> tensor<?x96xf32>`

    With `choosing`, the weights are stacks, and head c of a row's output comes from expert `choices[r, c]`. The input
    is flat, or has a head for each choice.
  }];
  let arguments = (ins AnyTypeOf<[Dense, Quantized], "", "::mlir::RankedTensorType">:$input,
                       Variadic<Gemcut_MatrixType>:$weights, Optional<Choices>:$choices);
  let results = (outs Variadic<Dense>:$outputs);
  let assemblyFormat = [{
    $input `,` $weights (`choosing` $choices^)? attr-dict
    `:` `(` type($input) `,` type($weights) (`choosing` type($choices)^)? `)` `->` custom<Results>(type($outputs))
  }];
  let extraClassDeclaration = [{
    auto getMatrixTypes() { return llvm::map_range(getWeights().getTypes(), llvm::CastTo<MatrixType>); }
    MatrixType getFirstMatrixType() { return *getMatrixTypes().begin(); }
  }];
  let hasVerifier = 1;
}

def Gemcut_RopeAnglesOp : Gemcut_Op<"rope_angles", [Pure, RowWise, SameRows]> {
  let summary = "The cosines, then the sines, of each row's position times each frequency";
  let description = [{
    The product is rounded to f32 first, as it was when the model was trained.
  }];
  let arguments = (ins Indices:$positions, WeightVector:$frequencies);
  let results = (outs Flat:$result);
  let assemblyFormat = "operands attr-dict `:` type(operands) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_RopeOp : Gemcut_Op<"rope", [Pure, RowWise, SameRows, AllTypesMatch<["input", "result"]>]> {
  let summary = "Rotates pairs of each head's elements: (a, b) becomes (a cos - b sin, b cos + a sin)";
  let description = [{
    Pair i is elements (i, i + head size / 2) or, with `adjacent`, (2i, 2i + 1).
  }];
  let arguments = (ins Heads:$input, Flat:$angles, UnitAttr:$adjacent);
  let results = (outs Heads:$result);
  let assemblyFormat = "$input `,` $angles (`adjacent` $adjacent^)? attr-dict `:` type($input) `,` type($angles)";
  let hasVerifier = 1;
}

def Gemcut_CacheWriteOp : Gemcut_Op<"cache_write",
    [Pure, RowWise, SameRows, AllTypesMatch<["cache", "result"]>, AllTypesMatch<["keys", "values"]>,
     AllTypesMatch<["positions", "sequences"]>]> {
  let summary = "Gives the cache with each row's key and value stored at its sequence and position";
  let arguments = (ins Gemcut_CacheType:$cache, Heads:$keys, Heads:$values, Indices:$positions, Indices:$sequences);
  let results = (outs Gemcut_CacheType:$result);
  let assemblyFormat = [{
    $cache `,` $keys `,` $values `at` $positions `,` $sequences attr-dict
    `:` qualified(type($cache)) `,` type($keys) `,` type($positions)
  }];
  let hasVerifier = 1;
}

def UntilLikePositions : OptionalTypesMatchWith<"`until` has the type of the positions", "positions", "until", "$_self">;

class CacheReadOp<string mnemonic, list<Trait> traits = []>
    : Gemcut_Op<mnemonic, [Pure, SameRows, AttentionOpInterface, AllTypesMatch<["positions", "sequences"]>,
                           UntilLikePositions] # traits> {
  let assemblyFormat = [{
    $input `,` $cache `at` $positions `,` $sequences (`until` $until^)? attr-dict
    `:` type($input) `,` qualified(type($cache)) `,` type($positions) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Gemcut_AttentionScoresOp : CacheReadOp<"attention_scores"> {
  let summary = "Each query head's dot product with each key that it sees, and 0 for the others";
  let description = [{
    A row at position p sees keys k of its own sequence with `p - k < window`, up to p or, if it is given, up to
    `until`. Query head h reads the cache's head `h / (query heads / cache heads)`, as in grouped-query attention.
  }];
  let arguments = (ins Heads:$input, Gemcut_CacheType:$cache, Indices:$positions, Indices:$sequences,
                       Optional<Indices>:$until);
  let results = (outs Scores:$result);
}

def Gemcut_MaskOp : Gemcut_Op<"mask", [Pure, SameRows, AllTypesMatch<["input", "result"]>, UntilLikePositions]> {
  let summary = "Sets the scores of the keys that a row does not see to minus infinity. A window of 0 is none";
  let arguments = (ins Scores:$input, Indices:$positions, Optional<Indices>:$until,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$window);
  let results = (outs Scores:$result);
  let assemblyFormat = [{
    $input `at` $positions (`until` $until^)? `window` $window attr-dict `:` type($input) `,` type($positions)
  }];
}

def Gemcut_SoftmaxOp : Gemcut_Op<"softmax", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "exp(x) / sum(exp(x)), along the keys";
  let arguments = (ins Scores:$input);
  let results = (outs Scores:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Gemcut_AttentionValuesOp : CacheReadOp<"attention_values"> {
  let summary = "Each head's weighted sum of the values that it sees";
  let arguments = (ins Scores:$input, Gemcut_CacheType:$cache, Indices:$positions, Indices:$sequences,
                       Optional<Indices>:$until);
  let results = (outs Heads:$result);
}
