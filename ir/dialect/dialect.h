// The gemcut dialect. The .td files beside this one define and document it.
#pragma once

#include "ir/encodings/encoding.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace gemcut::ir {

// How a matrix lies in memory. Panels put neighbouring rows side by side, for linears; lines keep each row in one
// piece, for tables that are only gathered from. Those two are the CPU's, and planes are a GPU's for both uses.
enum class Layout { kStored, kPanels, kLines, kPlanes };

mlir::LogicalResult VerifySameRows(mlir::Operation* op);
void SuggestResultNames(mlir::Operation* op, mlir::OpAsmSetValueNameFn suggest);

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): MLIR derives ops from their traits indirectly.

// Each element of the result depends on one element of each operand.
template <typename Op>
struct Pointwise : mlir::OpTrait::TraitBase<Op, Pointwise> {};

// The op's tensors all have every row, or all have only the wanted ones.
template <typename Op>
struct SameRows : mlir::OpTrait::TraitBase<Op, SameRows> {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): that is how a trait verifies.
  static mlir::LogicalResult verifyTrait(mlir::Operation* op) { return VerifySameRows(op); }
};

// NOLINTEND(bugprone-crtp-constructor-accessibility)

}  // namespace gemcut::ir

#include "ir/dialect/dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/dialect/attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/dialect/types.h.inc"
#define GET_OP_CLASSES
#include "ir/dialect/ops.h.inc"
