#include "runtime/devices/device_list.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/devices/metal/metal.h"
#include "runtime/devices/metal/objc.h"
#include "runtime/devices/vulkan/vulkan.h"
#include "runtime/platform/options.h"

namespace gemcut {
namespace {

absl::Status NoGpu(std::string_view cause, std::string_view remedy = "use a machine with such a GPU and its driver") {
  return absl::FailedPreconditionError(Cat(cause, "; ", remedy, ", or ", UseCpuRemedy()));
}

std::string Obstacle(const GpuTraits& gpu, bool allows_software) {
  if (!gpu.obstacle.empty()) return Cat(gpu.label(), " cannot be used: ", gpu.obstacle);
  return gpu.kind == GpuTraits::Kind::kSoftware && !allows_software ? Cat(gpu.label(), " is a software driver") : "";
}

constexpr GpuApi kVulkan = {"vulkan", vulkan::ListGpus, vulkan::OpenGpu};
constexpr GpuApi kMetal = {"metal", metal::ListGpus, metal::OpenGpu};

}  // namespace

absl::StatusOr<DeviceList> ParseDevices(const std::string& text) {
  DeviceList list;
  if (text.empty()) return list;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(absl::StripAsciiWhitespace(word), absl::MaxSplits(':', 1));
    DeviceName name = {parts.first};
    const bool is_gpu = FindGpuApi(name.api) != nullptr;
    if (int number = 0; is_gpu && absl::SimpleAtoi(parts.second, &number) && number >= 0) name.number = number;
    if ((!is_gpu && !name.is_cpu()) || (word.find(':') != absl::string_view::npos && !name.number)) {
      return Invalid("there is no device named \"", word, "\"; give ", OptionName(Option::kDevice),
                     " cpu, vulkan, vulkan:N, metal, or a list such as vulkan,cpu");
    }
    if (std::ranges::count(list, name.api, &DeviceName::api) != 0) {
      return Invalid(OptionName(Option::kDevice), " names ", name.api, " twice; name it once");
    }
    list.push_back(std::move(name));
  }
  return list;
}

absl::StatusOr<std::vector<GpuTraits>> GpusFor(const DeviceName& name, const DeviceList& list,
                                               std::optional<int64_t> memory) {
  absl::StatusOr<std::vector<GpuTraits>> all = FindGpuApi(name.api)->list();
  if (!all.ok()) return NoGpu(std::string(all.status().message()));
  std::vector<GpuTraits> gpus = *std::move(all);
  if (name.number && *name.number >= std::ssize(gpus)) {
    return NoGpu(Cat("there is no ", name.api, ":", *name.number), "choose one that `gemcut devices` lists");
  }
  if (name.number) gpus = {gpus[*name.number]};
  const auto rank = [](const GpuTraits& gpu) { return std::tuple(gpu.kind, -gpu.free_memory, gpu.number); };
  std::ranges::sort(gpus, {}, rank);

  const bool allows_software = name.number || std::ranges::none_of(list, &DeviceName::is_cpu);
  const std::string obstacle = Obstacle(gpus.front(), allows_software);
  // A software driver is never the fallback for a real GPU.
  const bool has_real = gpus.front().kind != GpuTraits::Kind::kSoftware && obstacle.empty();
  std::erase_if(gpus, [&](const GpuTraits& gpu) { return !Obstacle(gpu, allows_software && !has_real).empty(); });
  if (gpus.empty()) return NoGpu(obstacle);
  for (GpuTraits& gpu : gpus) gpu.free_memory = memory.value_or(gpu.free_memory);
  return gpus;
}

std::string CauseOf(const absl::Status& status) {
  return std::string(status.message().substr(0, status.message().rfind("; ")));
}

const GpuApi* FindGpuApi(std::string_view name) {
  return name == kVulkan.name ? &kVulkan : name == kMetal.name ? &kMetal : nullptr;
}

const GpuApi& NativeGpuApi() { return metal::LoadMetal() ? kMetal : kVulkan; }

}  // namespace gemcut
