#include "runtime/devices/gpu_apis.h"

#include "runtime/devices/metal/metal.h"
#include "runtime/devices/metal/objc.h"
#include "runtime/devices/vulkan/vulkan.h"

namespace gemcut {
namespace {

constexpr GpuApi kVulkan = {"vulkan", vulkan::ListGpus, vulkan::OpenGpu};
constexpr GpuApi kMetal = {"metal", metal::ListGpus, metal::OpenGpu};

}  // namespace

const GpuApi* FindGpuApi(std::string_view name) {
  return name == kVulkan.name ? &kVulkan : name == kMetal.name ? &kMetal : nullptr;
}

const GpuApi& NativeGpuApi() { return metal::LoadMetal() ? kMetal : kVulkan; }

}  // namespace gemcut
