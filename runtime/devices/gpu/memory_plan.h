// Where a target's weights and caches lie in a GPU's memory, worked out before any is taken.
#pragma once

#include <functional>
#include <optional>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

// The part of an allocation that one binding covers.
struct Piece {
  size_t block = 0;
  int64_t offset = 0, size = 0;
  int64_t first_unit = 0;  // Where it starts in a matrix that is too large for one binding.
};

struct MemoryBlock {
  int64_t size = 0;
  std::optional<int64_t> mapped_from = {};  // If it is mapped and not allocated: its offset in the weights section.
  GpuBuffer::Place place = GpuBuffer::Place::kDevice;  // If it is allocated.
};

struct MemoryPlan {
  // What is not on the GPU has no pieces, or one of no size.
  std::vector<std::vector<Piece>> weights;
  std::vector<Piece> caches;
  std::vector<MemoryBlock> blocks;
  int64_t weight_bytes = 0, cache_bytes = 0;
};

// The most that one buffer may hold.
int64_t LargestBuffer(const GpuTraits& gpu);

// `pages` gives the pages of a cache with some window. Refuses what is past LargestBuffer and cannot be cut.
absl::StatusOr<MemoryPlan> PlanMemory(const schema::Target& target, const GpuTraits& gpu,
                                      const std::function<int64_t(int64_t window)>& pages, int64_t adapter_slots = 1);

}  // namespace gemcut
