// Decides whether a GPU that the user did not name is to be preferred to the CPU.
#pragma once

#include "runtime/built_in/ceilings.h"

namespace gemcut {

// A prompt waits on multiply-adds and a reply on memory, so the GPU wins if the product of its two ratios to the CPU is
// above 1. Returns the reason as a clause to follow the GPU's label, or an error that says why it loses.
absl::StatusOr<std::string> CompareWithCpu(const std::string& label, const Ceilings& gpu, const Ceilings& cpu);

// For DeviceOptions::vet: the self-test, and then that comparison. Each device is measured once, and a GPU that cannot
// be measured is accepted. `notice` is optional.
GpuVetter VetByMeasuring(const std::function<void(const std::string& text)>& notice);

}  // namespace gemcut
