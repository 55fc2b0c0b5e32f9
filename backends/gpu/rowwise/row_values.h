// The values of one row of a kernel, as formulas. Prologues, epilogues and unfused ops are all made of these.
//
// Nothing between the ops is stored. An element is computed from the kernel's arguments by whichever thread asks for
// it, and only what takes the whole row, such as a norm's factor, is worked out beforehand.
#pragma once

#include <functional>

#include "backends/gpu/formats/activations.h"

namespace gemcut::gpu {

class RowValues {
 public:
  // Computes the element at an index that counts through all the heads of the row.
  using Formula = std::function<Val(Val index)>;

  RowValues(Frame& frame, Val row) : frame_(frame), row_(row) {}

  // Says where a value comes from, in place of its op.
  void Bind(mlir::Value value, Formula formula) { formulas_[ir::Unreshaped(value)] = std::move(formula); }
  void BindToMemory(mlir::Value value, const Memory& memory);

  // Every thread must do this for each op, in order, before any asks for its elements.
  void Prepare(mlir::Operation* op);

  Val At(mlir::Value value, Val index) const;

  // These share the work among the threads of `items` workgroups, which must all get here.
  void Write(mlir::Value value, const Memory& memory, Val row, int64_t items) const;
  void WriteCache(ir::CacheWriteOp op, int64_t items) const;

 private:
  Val Load(const Memory& memory, mlir::Value value, Val row, Val index) const;
  Val Argument(mlir::Value value, Val row, Val index) const;
  Val Compute(mlir::Operation* op, Val index) const;
  Val Pointwise(mlir::Operation* op, Val index) const;
  Val Hadamard(ir::HadamardOp op, Val index) const;
  Val Permute(ir::PermuteOp op, Val index) const;
  Val Rope(ir::RopeOp op, Val index) const;
  Val RopeAngle(ir::RopeAnglesOp op, Val index) const;
  Val Mask(ir::MaskOp op, Val index) const;
  Val MergeParts(ir::MergePartsOp op, Val index) const;
  Val LastPosition(ir::LastPositionsOp op) const;
  Val JoinRows(ir::JoinRowsOp op, Val index) const;
  Val Pool(ir::PoolOp op, Val index) const;

  // A formula from each head of `value` to finish(the mean of `term` over that head).
  Formula OverHeads(mlir::Value value, const Formula& term, llvm::function_ref<Val(Val mean)> finish) const;
  void PrepareNorm(ir::NormOpInterface op);
  void PrepareSoftmax(ir::SoftmaxOp op);
  void PrepareRoute(ir::RouteOp op);
  void PrepareGather(ir::GatherOp op);

  Frame& frame_;
  Val row_;
  llvm::DenseMap<mlir::Value, Formula> formulas_;
};

// Emits one workgroup's code for the graph's row-wise ops, up to its linear if it has one, and returns its launch.
Launch EmitRowKernel(Frame& frame);

}  // namespace gemcut::gpu
