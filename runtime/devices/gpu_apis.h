// The APIs that drive GPUs.
#pragma once

#include <filesystem>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

struct GpuApi {
  std::string_view name;
  // By number, with the memory that is free now. The error says why there are none, and has no remedy.
  absl::StatusOr<std::vector<GpuTraits>> (*list)();
  // `shader_code` must outlive the result. Compiled shaders are kept in `pipeline_folder`, unless it is empty.
  absl::StatusOr<std::unique_ptr<Gpu>> (*open)(int number, Bytes shader_code,
                                               const std::filesystem::path& pipeline_folder);
};

// Null if there is none of that name.
const GpuApi* FindGpuApi(std::string_view name);

// Metal where it exists, and otherwise Vulkan.
const GpuApi& NativeGpuApi();

}  // namespace gemcut
