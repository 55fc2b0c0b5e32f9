// The devices that a user names, the GPUs that those names mean on this machine, and the APIs that drive them.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

struct DeviceName {
  std::string api;  // "cpu", or the name of a GpuApi.
  std::optional<int> number = {};

  bool is_cpu() const { return api == "cpu"; }
};

// In order of preference.
using DeviceList = std::vector<DeviceName>;

// Parses "cpu", "vulkan:1" or "vulkan,cpu". Empty text gives an empty list.
absl::StatusOr<DeviceList> ParseDevices(const std::string& text);

// The usable GPUs that a name in `list` means, the best first, and never none. A software driver is among them only if
// it is named by its number, or the list has no CPU. `memory` stands for what each has free.
absl::StatusOr<std::vector<GpuTraits>> GpusFor(const DeviceName& name, const DeviceList& list,
                                               std::optional<int64_t> memory);

// An error's message without its remedy.
std::string CauseOf(const absl::Status& status);

struct GpuApi {
  std::string_view name;
  // Lists the GPUs by number, with the memory that is free now. The error says why there are none, and has no remedy.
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
