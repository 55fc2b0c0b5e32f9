// What the shaders of a linear share: how its outputs are dealt to workgroups, and its epilogue.
#pragma once

#include "backends/gpu/formats/weight_reader.h"
#include "backends/gpu/rowwise/row_values.h"

namespace gemcut::gpu {

// Parts of one width, of which a workgroup takes the same outputs, and the kernel's results that are made of them.
struct PartGroup {
  int64_t width;
  llvm::SmallVector<mlir::Value> weights, outputs;
  llvm::SmallVector<unsigned> results;
};

// What a schedule depends on.
class LinearShape {
 public:
  // For tiles, parts that no epilogue joins may get groups of their own, so that all workgroups have the same work.
  LinearShape(mlir::func::FuncOp graph, bool for_tiles);

  ir::LinearOp op() const { return op_; }
  mlir::Value input() const { return input_; }
  int64_t runs() const { return CeilDiv(ir::LastAxis(input_.getType()), kRunInputs); }
  int64_t experts() const { return mlir::cast<ir::MatrixType>(groups_.front().weights.front().getType()).getExperts(); }
  int64_t chosen() const { return ir::HeadCount(groups_.front().outputs.front().getType()); }
  const std::vector<PartGroup>& groups() const { return groups_; }
  int most_parts() const;  // In a group.
  bool quantizes() const { return quantizes_; }
  bool has_prologue() const { return op_->getPrevNode() != nullptr; }

  // The tiles of `outputs` outputs, through all the groups, of one expert if there are any.
  int64_t Tiles(int64_t outputs) const;

 protected:
  bool IsFromPrologue(mlir::Value value) const { return value.getDefiningOp()->isBeforeInBlock(op_); }

 private:
  ir::LinearOp op_;
  mlir::Value input_;
  std::vector<PartGroup> groups_;
  bool quantizes_ = false;
};

// A slot is a row or, with experts, one of a row's choices. It is also the number of the line that it gives.
class Linear : public LinearShape {
 public:
  Linear(Frame& frame, bool for_tiles);

  // The input as another launch left it.
  Activations StoredInput() const;
  Val InputLine(Val slot) const { return ir::HeadCount(input().getType()) > 1 ? slot : slot / chosen(); }

  // Calls body(group, first output) for the group that a tile is in.
  void InTile(Val tile, int64_t outputs, llvm::function_ref<void(const PartGroup& group, Val first)> body) const;

  // The same, for a body that gives as many words as `otherwise` has, or fewer.
  Vals FromTile(Val tile, int64_t outputs, const Vals& otherwise,
                llvm::function_ref<Vals(const PartGroup& group, Val first)> body) const;

  // With their tables loaded, so every thread must get here.
  std::vector<Matrix> MatricesOf(const PartGroup& group) const;

  // With the matrices' ranges, and the work of a tile of this many rows.
  Launch PlanLaunch(int64_t rows, int64_t outputs) const;

  // Runs the epilogue for a quad of outputs, whose sums `sums` gives for each part, and stores the results. The quads
  // of each 32 outputs must be with a team of eight threads, and every thread must get here. `prepared` has the
  // prologue's values if this workgroup ran it.
  void Finish(const PartGroup& group, Val slot, Val quad, Val is_real, llvm::function_ref<std::vector<Vals>()> sums,
              const RowValues* prepared = nullptr) const;

 private:
  void BindPrologue(RowValues& values, const RowValues* prepared) const;

  Frame& frame_;
};

// A sum of products of quantized runs. For i8 rows the integer is the exact sum, and the float only carries a NaN.
class QuantizedSum {
 public:
  static Vals Zero(bool is_whole) { return is_whole ? Vals{Float(0), I32(0)} : Vals{Float(0)}; }
  static Val Value(llvm::ArrayRef<Val> sum) { return sum.size() == 1 ? sum[0] : ToFloat(sum[1]) + sum[0]; }

  // What a run of weights brings: see Run.
  struct Weights {
    Vals bytes;
    int bias;
    Vals scales, offsets;  // For each group. There may be no offsets.
  };
  static void Add(Workgroup& workgroup, llvm::MutableArrayRef<Val> sum, const Weights& weights,
                  llvm::ArrayRef<Val> codes, const Activations::Summary& summary);
};

}  // namespace gemcut::gpu
