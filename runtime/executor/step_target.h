// Chooses which of an artifact's targets runs, and on which GPU.
#pragma once

#include "runtime/devices/gpu/gpu_runner.h"
#include "runtime/executor/step_options.h"

namespace gemcut {

struct LoadedTarget {
  const schema::Target* target = nullptr;
  StepOptions options;                  // With what it has room for.
  std::unique_ptr<GpuRunner> gpu = {};  // Null if the CPU runs it all.
};

// The first of the devices that can run the artifact. A GPU's memory and limits are checked before it gets any weights.
absl::StatusOr<LoadedTarget> ChooseTarget(const Artifact& artifact, const StepOptions& options);

// The target that it would try first.
absl::StatusOr<const schema::Target*> FirstTarget(const Artifact& artifact, const DeviceList& asked);

}  // namespace gemcut
