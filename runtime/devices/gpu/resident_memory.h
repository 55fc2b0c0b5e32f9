// The weights and caches that stay on a GPU.
#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/devices/gpu/memory_plan.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

class ResidentMemory {
 public:
  // Allocates, and maps, copies, repacks or generates the artifact's weights. Ctrl-C stops it.
  static absl::StatusOr<ResidentMemory> Load(Gpu& gpu, MemoryPlan plan, const schema::Target& target,
                                             const Artifact& artifact, ThreadPool& pool);

  GpuRange Cache(uint32_t index) const { return RangeOf(plan_.caches[index]); }
  const std::vector<Piece>& Pieces(uint32_t weight) const { return plan_.weights[weight]; }

  // Returns the range from that unit of the weight to the end of its piece.
  GpuRange Weight(uint32_t index, int64_t unit) const;

 private:
  // Gives each piece of a weight, and where in the weight it starts.
  using PieceVisitor = absl::FunctionRef<absl::Status(const schema::Weight&, int64_t first, const GpuRange&)>;
  absl::Status ForEachPiece(PieceVisitor visit) const;
  GpuRange RangeOf(const Piece& piece) const { return {blocks_[piece.block].get(), piece.offset, piece.size}; }

  const schema::Target* target_ = nullptr;
  MemoryPlan plan_;
  std::vector<std::unique_ptr<GpuBuffer>> blocks_;
};

}  // namespace gemcut
