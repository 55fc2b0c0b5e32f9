// Runs each kind of kernel on a device, against results that are known to be right.
#pragma once

#include "runtime/devices/device_list.h"

namespace gemcut::cli {

struct SelfTest {
  std::string report;  // A line for each kind and size of step.
  // Its message has no remedy. It is DataLoss for a wrong result, and Internal if the driver refuses a shader.
  absl::Status outcome;
};

// On the CPU if `gpu` is null. A GPU's outcome is remembered.
SelfTest RunSelfTest(const GpuTraits* gpu);

// The outcome, which is found once for each driver and build of gemcut. It is ok where there is no compiler to ask.
absl::Status VetGpu(const GpuTraits& gpu);

}  // namespace gemcut::cli
