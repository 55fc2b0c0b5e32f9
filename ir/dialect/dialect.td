include "ir/dialect/types.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Gemcut_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::gemcut::ir"; }
def Pointwise : Gemcut_Trait<"Pointwise">;
def RowWise : Gemcut_Trait<"RowWise">;
def RowReduction : Gemcut_Trait<"RowReduction">;
def SameRows : Gemcut_Trait<"SameRows">;

// mlir-tblgen generates only the interfaces of the file that it is given, so they are defined here.
class Gemcut_Interface<string name, list<Interface> bases = []> : OpInterface<name, bases> {
  let cppNamespace = "::gemcut::ir";
}

class TensorGetter<string name, string what>
    : InterfaceMethod<what, "::mlir::TypedValue<::mlir::RankedTensorType>", name>;

def AttentionOpInterface : Gemcut_Interface<"AttentionOpInterface"> {
  let description = "An op that reads a KV cache: attention, or one of its two products.";
  let methods = [
    TensorGetter<"getInput", "The queries or, for `attention_values`, the probabilities.">,
    InterfaceMethod<"The KV cache.", "::mlir::TypedValue<::gemcut::ir::CacheType>", "getCache">,
    TensorGetter<"getPositions", "Each row's position in its sequence.">,
    TensorGetter<"getSequences", "Each row's sequence.">,
    TensorGetter<"getUntil", "The last key that each row sees, or null if attention is causal.">,
  ];
}

def FlashAttentionOpInterface : Gemcut_Interface<"FlashAttentionOpInterface", [AttentionOpInterface]> {
  let description = "An op that computes scores, softmax and values together, and stores no scores.";
  let methods = [
    InterfaceMethod<"The factor on each score.", "float", "scale", (ins),
                    [{ return $_op.getScale().convertToFloat(); }]>,
    InterfaceMethod<"The soft cap on scores, or 0 for none.", "float", "cap", (ins),
                    [{ return $_op.getCap() ? $_op.getCap()->convertToFloat() : 0; }]>,
    InterfaceMethod<"The number of splits of the keys that have results of their own.", "int64_t", "splits">,
  ];
}

def NormOpInterface : Gemcut_Interface<"NormOpInterface"> {
  let description = "An RMS norm or a layer norm.";
  let methods = [
    TensorGetter<"getInput", "The rows to normalize.">,
    TensorGetter<"getGain", "The gain, or null.">,
    InterfaceMethod<"The bias, or null.", "::mlir::Value", "getBias">,
    InterfaceMethod<"The term added under the root.", "float", "epsilon", (ins),
                    [{ return $_op.getEpsilon().convertToFloat(); }]>,
  ];
}

include "ir/dialect/weight_ops.td"
include "ir/dialect/primitive_ops.td"
include "ir/dialect/fused_ops.td"
