// The GPUs that Metal drives.
#pragma once

#include <filesystem>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut::metal {

// See GpuApi.
absl::StatusOr<std::vector<GpuTraits>> ListGpus();
absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int number, Bytes shader_code,
                                             const std::filesystem::path& pipeline_folder);

}  // namespace gemcut::metal
