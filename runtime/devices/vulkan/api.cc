#include "runtime/devices/vulkan/api.h"

// The definitions of what volk.h declares.
#include <volk.c>

namespace gemcut::vulkan {
namespace {

absl::StatusOr<VkInstance> MakeInstance() {
  if (volkInitialize() != VK_SUCCESS)
    return absl::NotFoundError("there is no Vulkan loader (libvulkan.so.1, or vulkan-1.dll)");
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "gemcut", .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  VkInstance instance = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return absl::NotFoundError("there is no Vulkan driver");
  if (result == VK_ERROR_INITIALIZATION_FAILED) return absl::NotFoundError("Vulkan's driver failed to start");
  if (result != VK_SUCCESS)
    return absl::NotFoundError(Cat("Vulkan failed to start, with error ", static_cast<int>(result)));
  volkLoadInstance(instance);
  return instance;
}

}  // namespace

absl::StatusOr<VkInstance> Instance() {
  static const absl::StatusOr<VkInstance> instance = MakeInstance();
  return instance;
}

}  // namespace gemcut::vulkan
