// Runs each kind of kernel on a device, against results that are known to be right.
#pragma once

#include <functional>

#include "runtime/devices/device_list.h"

namespace gemcut {

struct SelfTest {
  std::string report;  // A line for each kind and size of step.
  // Its message has no remedy. It is DataLoss for a wrong result, and Internal if the driver refuses a shader.
  absl::Status outcome;
};

// On the CPU if `gpu` is null. A GPU's outcome is remembered.
SelfTest RunSelfTest(const GpuTraits* gpu);

// It gives the outcome, which is found once for each driver and build of gemcut. A build that
// has no self-test accepts the GPU, and tells `notice`, which is optional, that it is untested.
std::function<absl::Status(const GpuTraits& gpu)> SelfTestOnce(std::function<void(const std::string& text)> notice);

}  // namespace gemcut
