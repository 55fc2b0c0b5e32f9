// What the shaders of a linear share: the assignment of its outputs to workgroups, and its epilogue. A projection is
// one of a merged linear's matrices, such as gate or up.
#pragma once

#include "backends/gpu/formats/weight_reader.h"
#include "backends/gpu/rowwise/row_values.h"

namespace gemcut::gpu {

// Projections of one width, of which a workgroup takes the same outputs, and the kernel's results that depend on them.
struct ProjectionGroup {
  int64_t width;
  llvm::SmallVector<mlir::Value> weights, outputs;
  llvm::SmallVector<unsigned> results;
};

// The sizes of a linear that its schedule depends on.
class LinearShape {
 public:
  // With `for_tiles`, projections that no epilogue joins may get separate groups, so that all workgroups have equal
  // work.
  LinearShape(mlir::func::FuncOp graph, bool for_tiles);

  ir::LinearOp op() const { return op_; }
  mlir::Value input() const { return input_; }
  int64_t subblocks() const { return CeilDiv(ir::LastAxis(input_.getType()), kSubblockInputs); }
  int64_t experts() const { return mlir::cast<ir::MatrixType>(groups_.front().weights.front().getType()).getExperts(); }
  int64_t chosen() const { return ir::HeadCount(groups_.front().outputs.front().getType()); }
  const std::vector<ProjectionGroup>& groups() const { return groups_; }
  int max_projections() const;  // The most projections in one group.
  bool quantizes() const { return quantizes_; }
  bool has_prologue() const { return op_->getPrevNode() != nullptr; }

  // The number of tiles of `outputs` outputs in all the groups, for one expert if there are any.
  int64_t Tiles(int64_t outputs) const;

 protected:
  bool IsFromPrologue(mlir::Value value) const { return value.getDefiningOp()->isBeforeInBlock(op_); }

 private:
  ir::LinearOp op_;
  mlir::Value input_;
  std::vector<ProjectionGroup> groups_;
  bool quantizes_ = false;
};

// A slot is a row or, with experts, one of a row's choices. It is also the index of the head row that it produces.
class Linear : public LinearShape {
 public:
  Linear(Frame& frame, bool for_tiles);

  // The input, as an earlier launch stored it.
  Activations StoredInput() const;
  Val InputHeadRow(Val slot) const { return ir::HeadCount(input().getType()) > 1 ? slot : slot / chosen(); }

  // Calls body(group, first output) for the group that a tile is in.
  void InTile(Val tile, int64_t outputs, llvm::function_ref<void(const ProjectionGroup& group, Val first)> body) const;

  // Like InTile, for a body that returns up to as many words as `otherwise` has.
  Vals FromTile(Val tile, int64_t outputs, const Vals& otherwise,
                llvm::function_ref<Vals(const ProjectionGroup& group, Val first)> body) const;

  // The group's matrices. This loads their lookup tables, so every thread must get here.
  std::vector<Matrix> MatricesOf(const ProjectionGroup& group) const;

  // The launch for tiles of this many rows and outputs.
  Launch PlanLaunch(int64_t rows, int64_t outputs) const;

  // Runs the epilogue for a quad of outputs, and stores the results. `sums` gives each projection's quad. The quads of
  // each 32 outputs must be in one cluster of eight threads, and every thread must get here. `prepared` has the
  // prologue's values if this workgroup ran it.
  void Finish(const ProjectionGroup& group, Val slot, Val quad, Val in_bounds,
              llvm::function_ref<std::vector<Vals>()> sums, const RowValues* prepared = nullptr) const;

 private:
  void BindPrologue(RowValues& values, const RowValues* prepared) const;

  Frame& frame_;
};

// A sum of integer dot products of subblocks. For i8 rows it is an exact integer, beside a float that only carries a
// NaN.
class QuantizedSum {
 public:
  static Vals Zero(bool is_i8) { return is_i8 ? Vals{Float(0), I32(0)} : Vals{Float(0)}; }
  static Val Value(llvm::ArrayRef<Val> sum) { return sum.size() == 1 ? sum[0] : ToFloat(sum[1]) + sum[0]; }

  // The unpacked weights of one subblock. See Subblock.
  struct Weights {
    Vals bytes;
    int bias;
    Vals scales, offsets;  // For each group. There may be no offsets.
  };
  static void Add(Workgroup& workgroup, llvm::MutableArrayRef<Val> sum, const Weights& weights,
                  llvm::ArrayRef<Val> codes, const Activations::Summary& summary);
};

}  // namespace gemcut::gpu
