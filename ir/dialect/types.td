// The dialect, and the types of its values.
#ifndef GEMCUT_TYPES_TD
#define GEMCUT_TYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"

def Gemcut_Dialect : Dialect {
  let name = "gemcut";
  let cppNamespace = "::gemcut::ir";
  let summary = "One step of a language model over a batch of rows";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    // If set, this is called with each fusion that a pass makes or declines.
    std::function<void(::mlir::Operation* op, bool fused, const std::string& text)> on_decision;
  }];
}

def Gemcut_WantedAttr : AttrDef<Gemcut_Dialect, "Wanted"> {
  let mnemonic = "wanted";
  let summary = "Marks a tensor that has only the rows whose logits are wanted";
}

def Gemcut_MatrixType : TypeDef<Gemcut_Dialect, "Matrix"> {
  let mnemonic = "matrix";
  let summary = "weight matrix";
  let description = [{
    Weights as [outputs, inputs] or, for a stack of experts, [experts, outputs, inputs], in an encoding of
    `ir/encodings/encoding.h`. They are laid out as in the checkpoint, or packed into `panels` or `lines` for a CPU's
    kernels, or into `planes` for a GPU's.
    Examples: `!gemcut.matrix<2048x640, q4_0, panels>`, `!gemcut.matrix<128x704x2816, q4_k>`
  }];
  let parameters = (ins "int64_t":$experts, "int64_t":$rows, "int64_t":$columns, StringRefParameter<>:$encodingName,
                        "Layout":$layout);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    const Encoding& getEncoding() const { return *FindEncoding(getEncodingName()); }
    bool isPacked() const { return getLayout() != Layout::kStored; }

    // The rows of all experts together. A plain matrix has 0 experts.
    int64_t getAllRows() const { return std::max<int64_t>(getExperts(), 1) * getRows(); }

    MatrixType withSizes(int64_t rows, int64_t columns) const {
      return get(getContext(), getExperts(), rows, columns, getEncodingName(), getLayout());
    }
    MatrixType withEncoding(llvm::StringRef name) const {
      return get(getContext(), getExperts(), getRows(), getColumns(), name, getLayout());
    }
    MatrixType withLayout(Layout layout) const {
      return get(getContext(), getExperts(), getRows(), getColumns(), getEncodingName(), layout);
    }
  }];
}

def Gemcut_CacheType : TypeDef<Gemcut_Dialect, "Cache"> {
  let mnemonic = "cache";
  let summary = "KV cache";
  let description = [{
    One layer's paged keys and values for every sequence, as heads by head size. With a window, a query sees only the
    keys that are fewer than that many positions back. Example: `!gemcut.cache<4x256xf16, window 512>`
  }];
  let parameters = (ins "int64_t":$heads, "int64_t":$headDim, "::mlir::Type":$elementType, "int64_t":$window);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Gemcut_Q8Type : TypeDef<Gemcut_Dialect, "Q8"> {
  let mnemonic = "q8";
  let summary = "int8 with an f32 scale for each 32 elements";
}

def Gemcut_Q8RowType : TypeDef<Gemcut_Dialect, "Q8Row"> {
  let mnemonic = "q8_row";
  let summary = "int8 with one f32 scale for the whole row. It is stored as q8, with that scale in every block";
}

class RowsOf<list<Type> elements, list<int> ranks, string what> : Type<
    And<[TensorRankOf<elements, ranks>.predicate,
         CPred<"::llvm::cast<::mlir::RankedTensorType>($_self).isDynamicDim(0)">]>,
    what, "::mlir::RankedTensorType">;

class StaticRowsOf<list<Type> elements, int rank, string what> : Type<
    And<[RowsOf<elements, [rank], what>.predicate,
         CPred<"::llvm::cast<::mlir::RankedTensorType>($_self).getNumDynamicDims() == 1">]>,
    what, "::mlir::RankedTensorType">;

def Indices : RowsOf<[I32], [1], "an i32 for each row">;
def Flat : StaticRowsOf<[F32], 2, "f32 [rows, width]">;
def Heads : StaticRowsOf<[F32], 3, "f32 [rows, heads, head size]">;
def Choices : StaticRowsOf<[I32], 2, "i32 [rows, chosen experts]">;
def AnyIndices : AnyTypeOf<[Indices, Choices], "one or more i32 for each row", "::mlir::RankedTensorType">;
def Quantized : AnyTypeOf<[StaticRowsOf<[Gemcut_Q8Type, Gemcut_Q8RowType, I8], 2, "">,
                           StaticRowsOf<[Gemcut_Q8Type, I8], 3, "">],
                          "q8 or i8 rows of a fixed size", "::mlir::RankedTensorType">;
def Dense : AnyTypeOf<[Flat, Heads], "f32 rows of a fixed size", "::mlir::RankedTensorType">;
def Scores : Type<And<[RowsOf<[F32], [3], "">.predicate,
                       CPred<"::llvm::cast<::mlir::RankedTensorType>($_self).isDynamicDim(2)">,
                       CPred<"!::llvm::cast<::mlir::RankedTensorType>($_self).isDynamicDim(1)">]>,
                  "f32 [rows, heads, keys]", "::mlir::RankedTensorType">;
def Activations : AnyTypeOf<[Dense, Scores], "rows of f32", "::mlir::RankedTensorType">;
def WeightVector : Type<And<[TensorRankOf<[F32], [1]>.predicate, HasStaticShapePred]>, "weight vector",
                        "::mlir::RankedTensorType">;
def AnyWeight : AnyTypeOf<[Gemcut_MatrixType, WeightVector]>;
def Floats : AnyTypeOf<[Activations, WeightVector], "f32 rows or a weight vector", "::mlir::RankedTensorType">;

class Gemcut_Op<string mnemonic, list<Trait> traits = []>
    : Op<Gemcut_Dialect, mnemonic, traits # [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn suggest) { SuggestResultNames(*this, suggest); }
  }];
}

#endif
