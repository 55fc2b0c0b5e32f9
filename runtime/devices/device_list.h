// The devices that a user names, and the GPUs that those names mean on this machine.
#pragma once

#include <optional>

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

struct DeviceName {
  std::string api;  // "cpu", or the name of a GpuApi.
  std::optional<int> number = {};

  bool is_cpu() const { return api == "cpu"; }
};

// The preferred first.
using DeviceList = std::vector<DeviceName>;

// "cpu", "vulkan:1" or "vulkan,cpu". Nothing gives an empty list.
absl::StatusOr<DeviceList> ParseDevices(const std::string& text);

// The usable GPUs that a name in `list` means, the best first, and never none. A software driver is among them only if
// it is named by its number, or the list has no CPU. `memory` stands for what each has free.
absl::StatusOr<std::vector<GpuTraits>> GpusFor(const DeviceName& name, const DeviceList& list,
                                               std::optional<int64_t> memory);

// An error's message without its remedy.
std::string CauseOf(const absl::Status& status);

}  // namespace gemcut
