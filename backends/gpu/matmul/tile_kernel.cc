// The matmul for many rows. A workgroup takes some outputs for a tile of rows or, with experts, for the rows that chose
// one expert.
//
// Where that leaves too few workgroups, several split the inputs (split-K). Each then stores its sums, and one more
// launch adds them in order and runs the epilogue.
#include "backends/gpu/matmul/kernels.h"
#include "backends/gpu/matmul/tile.h"

namespace gemcut::gpu {
namespace {

// The sums of each split, as [row][split][projection][quad], with each projection padded to a multiple of kRowsPerUnit.
class SplitSums {
 public:
  SplitSums(Frame& frame, const Linear& linear) : frame_(frame) {
    for (const mlir::Value output : linear.op().getOutputs()) {
      first_quads_[output] = quads_;
      quads_ += RoundUp(ir::LastAxis(output.getType()), kRowsPerUnit) / 4;
    }
    memory_ = frame.ScratchBuffer(Scratch::kPartialSums, {.words_per_block = 4 * quads_});
  }

  void Store(Val row, Val split, mlir::Value output, Val quad, const Vals& sums) const {
    memory_.Store(At(row, split, output, quad), sums);
  }

  Vals Total(Val row, mlir::Value output, Val quad) const {
    return Fold("split", 0, frame_.splits(), 1, Vals(4, Float(0)), [&](Val split, Vals sums) {
      for (const auto [sum, x] : llvm::zip(sums, memory_.Floats(4, At(row, split, output, quad)))) sum = sum + x;
      return sums;
    });
  }

 private:
  Val At(Val row, Val split, mlir::Value output, Val quad) const {
    return (row * frame_.splits() + split) * quads_ + quad + first_quads_.lookup(output);
  }

  Frame& frame_;
  Memory memory_;
  int64_t quads_ = 0;
  llvm::DenseMap<mlir::Value, int64_t> first_quads_;
};

class TileKernel {
 public:
  TileKernel(Frame& frame, const MatmulSchedule& schedule)
      : frame_(frame), linear_(frame, /*for_tiles=*/true), schedule_(schedule), input_(linear_.StoredInput()) {}

  Launch Emit() {
    const Launch launch = linear_.PlanLaunch(schedule_.rows, schedule_.outputs);
    if (linear_.experts() != 0) return EmitForExperts(launch);
    const Val first = frame_.block() * schedule_.rows;
    const Val index = may_split() ? frame_.item() / frame_.splits() : frame_.item();
    EmitTile(index, I32(0), frame_.rows() - first, [&](Val row) { return first + row; });
    return launch;
  }

 private:
  bool may_split() const { return MaxSplits(linear_, schedule_) > 1; }

  // Only the first `count` of the tile's rows are in bounds.
  void EmitTile(Val index, Val expert, Val count, llvm::function_ref<Val(Val row)> slot_of) {
    const auto slot = [&](Val row) { return slot_of(Min(row, count - 1)); };
    const Val splits = may_split() ? frame_.splits() : I32(1);
    const Val split = frame_.item() % splits;
    const auto first_subblock_of = [&](Val number) {
      return Min(number * CeilDiv(linear_.subblocks(), schedule_.subblocks) / splits * schedule_.subblocks,
                 linear_.subblocks());
    };
    linear_.InTile(index, schedule_.outputs, [&](const ProjectionGroup& group, Val first) {
      const std::vector<Matrix> matrices = linear_.MatricesOf(group);
      const Tile tile = {.frame = frame_,
                         .linear = linear_,
                         .schedule = schedule_,
                         .input = input_,
                         .matrices = matrices,
                         .first_weight_row = expert * RoundUp(group.width, kRowsPerUnit) + first,
                         .first_subblock = first_subblock_of(split),
                         .end_subblock = first_subblock_of(split + 1),
                         .remaining_rows = count,
                         .head_row = [&](Val row) { return linear_.InputHeadRow(slot(row)); }};
      const Val first_quad = first / 4;
      const Val quad = first_quad + tile.Quad();
      const auto take = [&](Val row, const std::vector<Vals>& projections) {
        const Val own = slot(row);
        const Val in_bounds = row < count;
        const auto finish = [&] { linear_.Finish(group, own, quad, in_bounds, [&] { return projections; }); };
        if (!may_split()) return finish();
        If(Equal(splits, 1), finish, [&] { If(in_bounds, [&] { StoreSplit(group, own, split, quad, projections); }); });
      };
      (frame_.capabilities().matrices ? MultiplyOnMatrices : MultiplyOnThreads)(tile, take);
    });
  }

  void StoreSplit(const ProjectionGroup& group, Val row, Val split, Val quad, const std::vector<Vals>& projections) {
    const SplitSums stored(frame_, linear_);
    for (const auto [output, sums] : llvm::zip_equal(group.outputs, projections))
      stored.Store(row, split, output, quad, sums);
  }

  // The workgroup lists the slots of a block of rows that chose its expert. Their order changes no result.
  Launch EmitForExperts(Launch launch) {
    const int64_t rows = frame_.capabilities().shared_bytes / 64;
    const Val expert = frame_.item() / launch.items;
    const Memory list = frame_.NewShared("list", rows);  // A row chooses an expert only once.
    const Memory listed = frame_.NewShared("listed", 1);
    If(Equal(frame_.thread(), 0), [&] { listed.Store(0, {I32(0)}); });
    frame_.Barrier();
    const Val first_row = frame_.block() * rows;
    const Val end = Min(first_row + rows, frame_.rows()) * linear_.chosen();
    For("slot", first_row * linear_.chosen() + frame_.thread(), end, frame_.threads(), [&](Val slot) {
      If(Equal(frame_.Argument(linear_.op().getChoices()).Word(slot), expert),
         [&] { list.Store(listed.AtomicAdd(0, 1), {slot}); });
    });
    frame_.Barrier();
    const Val count = listed.Word(0);
    const Val index = frame_.item() % launch.items;
    For("first_row", 0, count, schedule_.rows,
        [&](Val first) { EmitTile(index, expert, count - first, [&](Val row) { return list.Word(first + row); }); });

    launch.work *= CeilDiv(rows * linear_.chosen(), linear_.experts() * schedule_.rows);
    launch.rows_per_item = rows;
    launch.items_per_unit = launch.items;
    launch.items *= linear_.experts();
    return launch;
  }

  Frame& frame_;
  Linear linear_;
  MatmulSchedule schedule_;
  Activations input_;
};

}  // namespace

Launch EmitTileKernel(Frame& frame, const MatmulSchedule& schedule) { return TileKernel(frame, schedule).Emit(); }

Launch EmitSplitSums(Frame& frame) {
  const Linear linear(frame, /*for_tiles=*/true);
  const SplitSums stored(frame, linear);
  const int64_t outputs = 4 * frame.threads();
  linear.InTile(frame.item(), outputs, [&](const ProjectionGroup& group, Val first) {
    const Val quad = first / 4 + frame.thread();
    linear.Finish(group, frame.block(), quad, quad < CeilDiv(group.width, 4), [&] {
      std::vector<Vals> projections;
      for (const mlir::Value output : group.outputs) projections.push_back(stored.Total(frame.block(), output, quad));
      return projections;
    });
  });
  return {.items = linear.Tiles(outputs), .work = outputs * kWorkPerElement};
}

}  // namespace gemcut::gpu
