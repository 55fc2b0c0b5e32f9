// Runs each kind of kernel on a device, against results that are known to be right.
#pragma once

#include "runtime/executor/step_options.h"

namespace gemcut {

struct SelfTest {
  std::string report;  // A line for each kind and size of step.
  // Its message has no remedy. It is DataLoss for a wrong result, and Internal if the driver refuses a shader.
  absl::Status outcome;
};

// Tests the CPU if `gpu` is null. A GPU's outcome is stored in the user's cache.
SelfTest RunSelfTest(const GpuTraits* gpu);

// Tests a GPU once for each driver and build of gemcut, and after that returns the stored outcome. A build that has no
// self-test accepts the GPU, with a notice that it is untested.
absl::Status SelfTestOnce(const GpuTraits& gpu, const DeviceOptions& options);

}  // namespace gemcut
