// Where one step's inputs and values lie, in an arena on the GPU and in another on the host.
#pragma once

#include <map>

#include "runtime/devices/gpu/gpu.h"
#include "runtime/devices/gpu/stages.h"

namespace gemcut {

struct Extent {
  int64_t offset = 0, size = 0;
};

// Both arenas start with the inputs and page tables, laid out alike, so that one copy moves them. After those, each has
// only the buffers that its side touches.
struct StepLayout {
  StepLayout(const schema::Target& target, const GpuTraits& gpu, const schema::EntryPoint& entry,
             std::span<const Stage> stages, const StepSizes& step, int64_t sequences);

  std::vector<Extent> inputs;              // In the order of the entry point's.
  std::map<uint32_t, Extent> page_tables;  // By window.
  int64_t input_bytes = 0;
  std::vector<Extent> on_gpu, on_host;  // By buffer.
  std::vector<Extent> scratch;          // On the GPU, and large enough for any candidate of any dispatch.
  int64_t gpu_bytes = 0, host_bytes = 0;
};

}  // namespace gemcut
