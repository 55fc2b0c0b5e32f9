// The weights and caches that stay on a GPU.
#pragma once

#include "runtime/devices/gpu/memory_plan.h"

namespace gemcut {

class ResidentMemory {
 public:
  // Allocates, and maps or copies the weights from the artifact's section of them. Ctrl-C stops it.
  static absl::StatusOr<ResidentMemory> Load(Gpu& gpu, MemoryPlan plan, const schema::Target& target, Bytes weights);

  GpuRange Cache(uint32_t index) const { return RangeOf(plan_.caches[index]); }
  const std::vector<Piece>& Pieces(uint32_t weight) const { return plan_.weights[weight]; }

  // From that unit of the weight to the end of its piece.
  GpuRange Weight(uint32_t index, int64_t unit) const;

 private:
  GpuRange RangeOf(const Piece& piece) const { return {blocks_[piece.block].get(), piece.offset, piece.size}; }

  const schema::Target* target_ = nullptr;
  MemoryPlan plan_;
  std::vector<std::unique_ptr<GpuBuffer>> blocks_;
};

}  // namespace gemcut
