// The GPUs that Vulkan drives. Nothing here needs Vulkan's headers.
#pragma once

#include <filesystem>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut::vulkan {

// See GpuApi.
absl::StatusOr<std::vector<GpuTraits>> ListGpus();
absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int number, Bytes shader_code,
                                             const std::filesystem::path& pipeline_folder);

}  // namespace gemcut::vulkan
