// Which of a kernel's variants a GPU runs.
#pragma once

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

inline bool RunsOnGpu(const schema::Dispatch& dispatch, const schema::Target& target) {
  const auto* variants = target.kernels()->Get(dispatch.kernel())->variants();
  return variants != nullptr && variants->size() != 0;
}

// The first variant that suits the GPU and takes this many rows. Null if there is none.
const schema::Variant* ChooseVariant(const schema::Kernel& kernel, int64_t rows, const schema::Target& target,
                                     const GpuTraits& gpu);

// Refuses a GPU that has no variant of some kernel, saying what it lacks.
absl::Status CheckAbilities(const schema::Target& target, const GpuTraits& gpu);

}  // namespace gemcut
