// How each kind of kernel cuts its work, apart from what it computes. An artifact carries a few schedules for each
// kernel. The first suits most GPUs by what can be counted, and the runtime times the rest.
#pragma once

#include "backends/gpu/matmul/linear.h"
#include "ir/dialect/parallelism.h"

namespace gemcut::gpu {

// A linear for a few rows. It does not depend on their number, so neither do a row's bits.
struct VectorSchedule {
  int threads;
  int outputs;  // Of a workgroup.
};

// The default, and then one with the other trade between workgroups and repeats of the prologue.
std::vector<VectorSchedule> VectorSchedules(const LinearShape& linear, const Abilities& tier);

// A linear for many rows. How many workgroups split the inputs is chosen at launch.
struct MatmulSchedule {
  int threads;
  int rows, outputs;  // Of a workgroup, which takes those outputs of each part of a group.
  int runs;           // Of 32 inputs, staged at once.
  int stages;         // 2 fetches the next runs during this step's products.
};

struct TileSize {
  int rows;
  int sums_per_thread;  // More need fewer loads for each product, and leave registers for fewer threads.
};

// Absent if the tier's matrices cannot do the linear.
std::optional<MatmulSchedule> MatmulScheduleFor(const LinearShape& linear, const Abilities& tier, TileSize size);
int64_t MostSplits(const LinearShape& linear, const MatmulSchedule& schedule);

// The heads and the cache of an attention or attention_parts.
struct AttentionShape {
  explicit AttentionShape(mlir::Operation* op);

  ir::CacheType cache;
  int64_t quads;         // Of a head, as the cache pads it.
  int64_t heads, group;  // Of queries: in all, and for each head of the cache.
  int64_t parts;         // 1 for attention.
};

// A workgroup takes some queries that share a head of the cache. How many workgroups split the keys is chosen at
// launch.
struct AttentionSchedule {
  int threads;
  int rows, heads;  // Of a workgroup's queries.
  int slots;        // For those queries: a power of two, of which the last may be padding.
  int quads;        // Of the values, that a workgroup adds up. A wider head takes several.
  // These two are for matrices.
  int keys = 0;    // Whose values are staged at once.
  int stages = 1;  // 2 fetches the next keys or values during this step's products.
};

// For one row at a time: the default, and any with more heads or fewer.
std::vector<AttentionSchedule> RowAttentionSchedules(const AttentionShape& shape, const Abilities& tier);

// For steps of about this many rows. Absent if the head is too narrow for the tier's matrices.
std::optional<AttentionSchedule> TileAttentionSchedule(const AttentionShape& shape, const Abilities& tier,
                                                       int64_t rows);
int64_t MostSplits(const AttentionShape& shape);

}  // namespace gemcut::gpu
