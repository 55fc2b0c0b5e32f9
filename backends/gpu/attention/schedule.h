// How a GPU's attention tiles its work, apart from what it computes.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

// The heads and the cache of an attention or attention_parts.
struct AttentionShape {
  explicit AttentionShape(ir::FlashAttentionOpInterface op);

  ir::CacheType cache;
  int64_t quads;         // The quads in a head, with the cache's padding.
  int64_t heads, group;  // The query heads in all, and those that share each KV head.
  int64_t splits;        // The splits that the op itself has: 1 for attention.
};

// A workgroup takes some queries that share a KV head. The number of splits of the keys is chosen at launch.
struct AttentionSchedule {
  int threads;
  int rows, heads;  // The rows and the heads of a workgroup's queries.
  int slots;        // rows * heads, padded to a power of two.
  int quads;        // The quads of each value that a workgroup accumulates. A wider head takes several workgroups.
  // These two are for matrices.
  int keys = 0;    // The keys whose values are staged at once.
  int stages = 1;  // 2 fetches the next keys or values during this step's products.
};

// The schedules for one row at a time: the default, and any with more heads or fewer.
std::vector<AttentionSchedule> RowAttentionSchedules(const AttentionShape& shape, const Capabilities& tier);

// The schedule for steps of about this many rows. Absent if the head is too narrow for the tier's matrices.
std::optional<AttentionSchedule> TileAttentionSchedule(const AttentionShape& shape, const Capabilities& tier,
                                                       int64_t rows);
int64_t MaxSplits(const AttentionShape& shape);

}  // namespace gemcut::gpu
