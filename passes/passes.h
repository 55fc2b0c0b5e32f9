// The graph passes. Each file of this folder holds one, and pipeline.cc puts them in order.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "ir/dialect/values.h"
#include "mlir/Pass/Pass.h"

namespace gemcut::passes {

using mlir::func::FuncOp;

mlir::LogicalResult RemoveDuplicates(FuncOp entry);
mlir::LogicalResult QuantizeWeights(FuncOp entry);
mlir::LogicalResult FuseNorms(FuncOp entry);
mlir::LogicalResult FuseAttention(FuncOp entry);
mlir::LogicalResult PruneRows(FuncOp entry);
mlir::LogicalResult PlaceOps(FuncOp entry);
mlir::LogicalResult SplitKeys(FuncOp entry);
mlir::LogicalResult MergeLinears(FuncOp entry);
mlir::LogicalResult QuantizeActivations(FuncOp entry);
mlir::LogicalResult ChooseLayouts(FuncOp entry);
mlir::LogicalResult FuseEpilogues(FuncOp entry);
mlir::LogicalResult FusePrologues(FuncOp entry);
mlir::LogicalResult JoinPrologues(FuncOp entry);
mlir::LogicalResult FormDispatches(FuncOp entry);
mlir::LogicalResult PlanMemory(FuncOp entry);

struct GraphPass {
  std::string_view name;  // Its flag in gemcut-opt is --gemcut-NAME.
  std::string_view summary;
  mlir::LogicalResult (*run)(FuncOp entry);
  std::string_view fusion = {};  // The profile's switch for it, if it has one.
  bool needs_gpu = false;        // Whether it is skipped in a module for the CPU alone.

  // An MLIR pass that calls `run` on each entry point whose profile allows it.
  std::unique_ptr<mlir::Pass> Create() const;
};

std::span<const GraphPass> Pipeline();

// Whether the entry point's profile has this fusion on. An empty name is always allowed.
bool Allows(FuncOp entry, std::string_view fusion);

// Makes each pass, and the whole as --gemcut-pipeline, available to an opt tool.
void RegisterPasses();

}  // namespace gemcut::passes
