// Which of a kernel's variants a GPU runs.
#pragma once

#include <functional>

#include "runtime/artifact/entry_points.h"
#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

inline bool RunsOnGpu(const schema::Dispatch& dispatch, const schema::Target& target) {
  const auto* variants = target.kernels()->Get(dispatch.kernel())->variants();
  return !IsEmpty(variants);
}

// The variants that suit the GPU and a step of this many rows, one for each schedule. The first is the default.
std::vector<const schema::Variant*> Candidates(const schema::Kernel& kernel, int64_t rows, const schema::Target& target,
                                               const GpuTraits& gpu);

// Picks one of a kernel's candidates. If it is empty, the default runs.
using ScheduleChoice =
    std::function<const schema::Variant*(const schema::Kernel& kernel, std::span<const schema::Variant* const>)>;

// There must be a candidate.
const schema::Variant& ChooseVariant(const schema::Kernel& kernel, int64_t rows, const schema::Target& target,
                                     const GpuTraits& gpu, const ScheduleChoice& choice);

// Refuses a GPU that has no variant of some kernel, saying what it lacks.
absl::Status CheckAbilities(const schema::Target& target, const GpuTraits& gpu);

}  // namespace gemcut
