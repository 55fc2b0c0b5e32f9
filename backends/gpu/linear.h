// What the shaders of a linear share: how its outputs are dealt to workgroups, and its epilogue.
#pragma once

#include "backends/gpu/row_values.h"
#include "backends/gpu/weight_reader.h"

namespace gemcut::gpu {

// The parts of one width. A workgroup takes the same outputs of each, as an epilogue may join them.
struct PartGroup {
  int64_t width;
  llvm::SmallVector<mlir::Value> weights, outputs;
};

// A slot is a row or, with experts, one of a row's choices. It is also the number of the line that it gives.
class Linear {
 public:
  explicit Linear(Frame& frame);

  ir::LinearOp op() const { return op_; }
  mlir::Value input() const { return input_; }
  int64_t runs() const { return CeilDiv(ir::LastAxis(input_.getType()), kRunInputs); }
  int64_t experts() const { return first_matrix_.getExperts(); }
  int64_t chosen() const { return ir::HeadCount(groups_.front().outputs.front().getType()); }
  int64_t most_parts() const;  // In a group.
  bool quantizes() const;

  // The input as another launch left it.
  Activations StoredInput() const;
  Val InputLine(Val slot) const { return ir::HeadCount(input_.getType()) > 1 ? slot : slot / chosen(); }

  // The tiles of `outputs` outputs, through all the groups, of one expert if there are any.
  int64_t Tiles(int64_t outputs) const;

  // Calls body(group, its matrices, first output) for the group that a tile is in.
  using TileBody = llvm::function_ref<void(const PartGroup& group, const std::vector<Matrix>& matrices, Val first)>;
  void InTile(Val tile, int64_t outputs, TileBody body) const;

  // With the matrices' ranges, and the work of a tile of this many rows.
  Launch PlanLaunch(int64_t rows, int64_t outputs) const;

  // Runs the epilogue for a quad of outputs, whose sums `sums` gives for each part, and stores the results. The quads
  // of each 32 outputs must be with a team of eight threads, and every thread must get here. `prepared` has the
  // prologue's values if this workgroup ran it.
  void Finish(const PartGroup& group, Val slot, Val quad, Val is_real, llvm::function_ref<std::vector<Vals>()> sums,
              const RowValues* prepared = nullptr) const;

 private:
  bool IsFromPrologue(mlir::Value value) const { return value.getDefiningOp()->isBeforeInBlock(op_); }
  void BindPrologue(RowValues& values, const RowValues* prepared) const;

  Frame& frame_;
  ir::LinearOp op_;
  mlir::Value input_;
  ir::MatrixType first_matrix_;
  std::vector<PartGroup> groups_;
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
  static void Add(Workgroup& workgroup, llvm::MutableArrayRef<Val> sum, const Weights& weights, const Vals& codes,
                  const Activations::Summary& summary);
};

}  // namespace gemcut::gpu
