// Chooses which of an artifact's targets runs, and on which GPU.
#pragma once

#include "runtime/devices/gpu/gpu_runner.h"
#include "runtime/executor/step_options.h"

namespace gemcut {

struct LoadedTarget {
  const schema::Target* target = nullptr;
  StepOptions options;                  // With the context and KV pool shrunk to fit.
  std::unique_ptr<GpuRunner> gpu = {};  // Null if the CPU runs it all.
};

// Loads the artifact on the first device that can run it. A GPU's memory and limits are checked before it gets any
// weights.
absl::StatusOr<LoadedTarget> ChooseTarget(const Artifact& artifact, const StepOptions& options);

// The target that ChooseTarget would try first.
absl::StatusOr<const schema::Target*> FirstTarget(const Artifact& artifact, const DeviceList& asked);

}  // namespace gemcut
