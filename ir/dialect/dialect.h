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

// The memory layout of a matrix. On the CPU, panels interleave neighbouring rows for matmuls, and lines keep each row
// contiguous for tables that are only gathered from. A GPU uses planes for both.
enum class Layout { kStored, kPanels, kLines, kPlanes };

mlir::LogicalResult VerifySameRows(mlir::Operation* op);
void SuggestResultNames(mlir::Operation* op, mlir::OpAsmSetValueNameFn suggest);

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): MLIR derives ops from their traits indirectly.

// Each element of the result depends on one element of each operand.
template <typename Op>
struct Pointwise : mlir::OpTrait::TraitBase<Op, Pointwise> {};

// Each row of the result depends on one row of each operand, so a chain of such ops can share a kernel. `mask` and
// `softmax` lack the trait: their rows grow with the context, so they always get kernels of their own.
template <typename Op>
struct RowWise : mlir::OpTrait::TraitBase<Op, RowWise> {};

// A row-wise op that reduces over its input's last axis before it can give any element.
template <typename Op>
struct RowReduction : mlir::OpTrait::TraitBase<Op, RowReduction> {};

// Either all of the op's tensors have every row, or all have only the wanted rows.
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
// Interfaces name the types, and ops implement the interfaces.
#include "ir/dialect/interfaces.h.inc"
#define GET_OP_CLASSES
#include "ir/dialect/ops.h.inc"
