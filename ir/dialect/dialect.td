include "ir/dialect/types.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Gemcut_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::gemcut::ir"; }
def Pointwise : Gemcut_Trait<"Pointwise">;
def SameRows : Gemcut_Trait<"SameRows">;

include "ir/dialect/weight_ops.td"
include "ir/dialect/primitive_ops.td"
include "ir/dialect/fused_ops.td"
