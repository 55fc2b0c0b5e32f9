// What stays on a GPU that shares a model with the CPU.
#pragma once

#include <cstdint>

namespace gemcut {

// The CPU also takes the head, unless every layer stays, and the tables in which tokens are only looked up.
struct GpuShare {
  int64_t layers;         // The leading ones.
  int64_t expert_layers;  // Of those, the leading ones whose experts stay too.

  bool operator==(const GpuShare&) const = default;
};

}  // namespace gemcut
