// Values are named after the model, and locations carry the names, since passes compare all else.
//
// `loc("layers.3.self_attn.q_proj"("layer3.q"))` is a module of the checkpoint and a value's name. An op's location
// lists one for each value that the op computes, in order. A name means the same numbers at every stage.
#pragma once

#include "ir/dialect/dialect.h"

namespace gemcut::ir {

using Names = llvm::SmallVector<std::string>;

// The layer and module that a location names. For a fused op, those of its first part.
std::string NameOf(mlir::Location location);

// For values in the module of `location`.
mlir::Location Named(mlir::Location location, llvm::ArrayRef<std::string> names);

// The same for new values that are named by adding to the name of `source`, if it has one.
mlir::Location NamedAfter(mlir::Location location, mlir::Value source, llvm::ArrayRef<std::string_view> endings);

// These three give "" for a value without a name. The first is for the results of the kernel's ops, in order.
Names NamesInside(DispatchOp dispatch, mlir::func::FuncOp kernel);
Names ResultNames(mlir::Operation* op);
std::string NameOf(mlir::Value value);

// The layers whose values the op computes.
std::set<int64_t> LayersOf(mlir::Operation* op);

}  // namespace gemcut::ir
