// How a GPU's matmuls tile their work, apart from what they compute. An artifact carries a few schedules for each
// kernel. The first is the heuristic default, and the runtime autotunes among the rest.
#pragma once

#include "backends/gpu/matmul/linear.h"

namespace gemcut::gpu {

// A matrix-vector product. The schedule does not depend on the number of rows, so the result is batch-invariant.
struct MatvecSchedule {
  int threads;
  int outputs;  // The outputs of one workgroup.
};

// The default schedule, and then one that trades workgroups against repeats of the prologue the other way.
std::vector<MatvecSchedule> MatvecSchedules(const LinearShape& linear, const Capabilities& tier);

// A tiled matmul. The number of split-K workgroups is chosen at launch.
struct MatmulSchedule {
  int threads;
  int rows, outputs;  // A workgroup's tile. It takes these outputs of each projection in a group.
  int subblocks;      // The subblocks that are staged at once.
  int stages;         // 2 prefetches the next subblocks during this step's products.
};

struct TileSize {
  int rows;
  int sums_per_thread;  // More sums need fewer loads for each product, but lower occupancy.
};

// Absent if the tier's matrices cannot do the linear.
std::optional<MatmulSchedule> MatmulScheduleFor(const LinearShape& linear, const Capabilities& tier, TileSize size);
int64_t MaxSplits(const LinearShape& linear, const MatmulSchedule& schedule);

}  // namespace gemcut::gpu
