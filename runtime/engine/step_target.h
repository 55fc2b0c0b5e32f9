// Chooses which of an artifact's targets runs, and on which GPU.
#pragma once

#include "runtime/devices/gpu/gpu_runner.h"
#include "runtime/engine/step_options.h"

namespace gemcut {

struct LoadedTarget {
  const schema::Target* target = nullptr;
  int64_t context_size = 0;
  std::unique_ptr<GpuRunner> gpu = {};  // Null if the CPU runs it all.
};

// The first of the devices that can run the artifact. A GPU's memory and limits are checked before it gets any weights.
absl::StatusOr<LoadedTarget> ChooseTarget(const Artifact& artifact, const StepOptions& options);

// The pages that a GPU has for each cache with this window.
int64_t PagesOnGpu(int64_t window, int64_t page_tokens, const StepOptions& options);

}  // namespace gemcut
