// Values are named after the model's modules. The names are kept in locations, which passes ignore when they compare
// ops.
//
// `loc("layers.3.self_attn.q_proj"("layer3.q"))` holds a module of the checkpoint and a value's name. An op's location
// lists one such pair for each value that the op computes, in order. A name denotes the same numbers at every stage.
#pragma once

#include "ir/dialect/dialect.h"

namespace gemcut::ir {

using Names = llvm::SmallVector<std::string>;

// The module that a location names. For a fused op, that of its first inner op.
std::string NameOf(mlir::Location location);

// A location that gives these names to values in the module of `location`.
mlir::Location Named(mlir::Location location, llvm::ArrayRef<std::string> names);

// A location for new values, named by appending each ending to the name of `source`, if it has a name.
mlir::Location NamedAfter(mlir::Location location, mlir::Value source, llvm::ArrayRef<std::string_view> endings);

// These three return "" for a value without a name. NamesInside lists the results of the kernel's ops, in order.
Names NamesInside(DispatchOp dispatch, mlir::func::FuncOp kernel);
Names ResultNames(mlir::Operation* op);
std::string NameOf(mlir::Value value);

// The layers that the op's location names. This only narrows the text of a dump: see LayerOf for placement.
std::set<int64_t> LayersOf(mlir::Operation* op);

}  // namespace gemcut::ir
