// Weights, and their transformations. These cost nothing at run time: the artifact writer evaluates them.

def Gemcut_WeightOp : Gemcut_Op<"weight", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Declares a tensor of the checkpoint, whose bytes never enter the IR";
  let description = [{
    A vector is a matrix of one row.
    Example: `gemcut.weight @norm.weight from "output_norm.weight" : !gemcut.matrix<1x640, f32>`
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$source, TypeAttrOf<Gemcut_MatrixType>:$type);
  let assemblyFormat = "$sym_name `from` $source attr-dict `:` $type";
}

def Gemcut_LoadOp : Gemcut_Op<"load", [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Gives a declared weight, as its matrix or, if it has one row or one column, as an f32 vector";
  let arguments = (ins FlatSymbolRefAttr:$weight);
  let results = (outs AnyWeight:$result);
  let assemblyFormat = "$weight attr-dict `:` type($result)";
}

def Gemcut_ConstantOp : Gemcut_Op<"constant", [Pure]> {
  let summary = "A short vector that comes from the config, such as rotary frequencies";
  let arguments = (ins DenseF32ArrayAttr:$values);
  let results = (outs WeightVector:$result);
  let assemblyFormat = "custom<ExactFloats>($values) attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Gemcut_TransposeOp : Gemcut_Op<"transpose", [Pure]> {
  let summary = "Swaps the axes of a float matrix";
  let arguments = (ins Gemcut_MatrixType:$input);
  let results = (outs Gemcut_MatrixType:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Gemcut_SliceOp : Gemcut_Op<"slice", [Pure]> {
  let summary = "Takes a range of a matrix's rows or of a vector's elements";
  let arguments = (ins AnyWeight:$input, ConfinedAttr<I64Attr, [IntNonNegative]>:$first);
  let results = (outs AnyWeight:$result);
  let assemblyFormat = "$input `from` $first attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_EncodeOp : Gemcut_Op<"encode", [Pure]> {
  let summary = "Rounds a matrix to another encoding";
  let arguments = (ins Gemcut_MatrixType:$input);
  let results = (outs Gemcut_MatrixType:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Gemcut_PackOp : Gemcut_Op<"pack", [Pure]> {
  let summary = "Rearranges a matrix into the panels, lines or planes that kernels read, changing no value";
  let arguments = (ins Gemcut_MatrixType:$input);
  let results = (outs Gemcut_MatrixType:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input)) `->` qualified(type($result))";
  let hasVerifier = 1;
}
