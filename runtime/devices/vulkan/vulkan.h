// The GPUs that Vulkan drives. Nothing here needs Vulkan's headers.
#pragma once

#include <filesystem>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut::vulkan {

// By number, with the memory that is free now. The error says why there are none, and has no remedy.
absl::StatusOr<std::vector<GpuTraits>> ListGpus();

// `shader_code` must outlive the result. Compiled shaders are kept in `pipeline_folder`, unless it is empty.
absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int number, Bytes shader_code,
                                             const std::filesystem::path& pipeline_folder);

}  // namespace gemcut::vulkan
