include "ir/types.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Gemcut_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::gemcut::ir"; }
def Pointwise : Gemcut_Trait<"Pointwise">;
def SameRows : Gemcut_Trait<"SameRows">;

include "ir/weight_ops.td"
include "ir/primitive_ops.td"
include "ir/fused_ops.td"
