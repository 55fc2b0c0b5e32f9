// Emits the row-wise ops. Prologues, epilogues and unfused ops are all made of these.
#pragma once

#include <optional>

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// Values that the kernel neither takes nor returns live in scratch, one row at a time.
class RowEmitter {
 public:
  // The part of each row that an epilogue sees.
  struct Columns {
    Val first;
    int64_t count;
    Val head = 0;  // The head, for values that have heads.
  };

  RowEmitter(Frame& frame, Val row, std::optional<Columns> columns = std::nullopt)
      : frame_(frame), row_(row), columns_(columns) {}

  // Says that `value` has been computed, and lies at `address`.
  void Bind(mlir::Value value, Val address) { addresses_[value] = address; }

  void Emit(mlir::Operation* op);

  // Copies to the kernel's results those that were not computed in place.
  void Finish();

 private:
  Val AddressOf(mlir::Value value);
  Val Place(mlir::Value result);
  Val InColumns(mlir::Type type, Val row_address) const;
  int64_t Width(mlir::Value value) const;
  int64_t Heads(mlir::Value value) const;
  Val HeadBytes(mlir::Value value) const;
  void ForEachHead(mlir::Value value, llvm::function_ref<void(Val head)> body) const;
  void Copy(mlir::Type type, Val from, Val to) const;

  void EmitPointwise(mlir::Operation* op);
  void EmitMean(ir::MeanOp op);
  void EmitNorm(ir::NormOpInterface op);
  void EmitQuantize(ir::QuantizeOp op);
  void EmitGather(ir::GatherOp op);
  void EmitHadamard(ir::HadamardOp op);
  void EmitPermute(ir::PermuteOp op);
  void EmitLowRankUpdate(ir::LinearOp op);
  void EmitRoute(ir::RouteOp op);
  void EmitSumHeads(ir::SumHeadsOp op);
  void EmitByPosition(ir::ByPositionOp op);
  void EmitLastPositions(ir::LastPositionsOp op);
  void EmitJoinRows(ir::JoinRowsOp op);
  void EmitPool(ir::PoolOp op);
  void EmitRopeAngles(ir::RopeAnglesOp op);
  void EmitRope(ir::RopeOp op);
  void EmitCacheWrite(ir::CacheWriteOp op);
  void EmitMask(ir::MaskOp op);
  void EmitSoftmax(ir::SoftmaxOp op);
  void EmitMergeParts(ir::MergePartsOp op);

  Frame& frame_;
  Val row_;
  std::optional<Columns> columns_;
  llvm::DenseMap<mlir::Value, Val> addresses_;
  llvm::DenseSet<unsigned> placed_results_;
};

// Emits one work item's code for a graph of row-wise ops, and returns its grid.
Grid EmitRowKernel(Frame& frame);

}  // namespace gemcut::cpu
