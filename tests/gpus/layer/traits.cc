// Overrides the GPU's reported properties. The validation layer is above this one, so it enforces these limits.
#include <algorithm>
#include <vector>

#include "tests/gpus/layer/layer.h"

namespace gemcut::test_layer {
namespace {

template <typename Value>
void Override(Value& value, std::string_view setting) {
  value = static_cast<Value>(Setting(setting).value_or(value));
}

void Alter(VkPhysicalDeviceProperties& device) {
  if (Setting("discrete")) device.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (Setting("vulkan_1_1")) device.apiVersion = VK_API_VERSION_1_1;
  Override(device.limits.maxStorageBufferRange, "binding");
  Override(device.limits.maxComputeSharedMemorySize, "shared");
  Override(device.limits.maxComputeWorkGroupInvocations, "threads");
  for (uint32_t& count : device.limits.maxComputeWorkGroupCount) Override(count, "workgroups");
}

void GetProperties(VkPhysicalDevice adapter, VkPhysicalDeviceProperties* device) {
  BELOW(vkGetPhysicalDeviceProperties)(adapter, device);
  Alter(*device);
}
INTERCEPT(vkGetPhysicalDeviceProperties, GetProperties);

void GetProperties2(VkPhysicalDevice adapter, VkPhysicalDeviceProperties2* all) {
  BELOW(vkGetPhysicalDeviceProperties2)(adapter, all);
  Alter(all->properties);
  if (auto* part =
          Find<VkPhysicalDeviceVulkan11Properties>(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
    Override(part->maxMemoryAllocationSize, "allocation");
  }
  if (auto* part = Find<VkPhysicalDeviceShaderIntegerDotProductProperties>(
          all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)) {
    Override(part->integerDotProduct4x8BitPackedSignedAccelerated, "dot");
  }
}
INTERCEPT(vkGetPhysicalDeviceProperties2, GetProperties2);

void GetMemory(VkPhysicalDevice adapter, VkPhysicalDeviceMemoryProperties2* all) {
  BELOW(vkGetPhysicalDeviceMemoryProperties2)(adapter, all);
  for (VkMemoryHeap& heap : all->memoryProperties.memoryHeaps) Override(heap.size, "heap");
}
INTERCEPT(vkGetPhysicalDeviceMemoryProperties2, GetMemory);

VkResult ListExtensions(VkPhysicalDevice adapter, const char* layer, uint32_t* count, VkExtensionProperties* listed) {
  uint32_t total = 0;
  BELOW(vkEnumerateDeviceExtensionProperties)(adapter, layer, &total, nullptr);
  std::vector<VkExtensionProperties> all(total);
  const VkResult result = BELOW(vkEnumerateDeviceExtensionProperties)(adapter, layer, &total, all.data());
  std::erase_if(all, [](const VkExtensionProperties& extension) {
    const std::string_view name = extension.extensionName;
    return (name == "VK_KHR_cooperative_matrix" && Setting("no_matrices")) ||
           (name == VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME && Setting("no_subgroups"));
  });
  *count = listed == nullptr ? all.size() : std::min<size_t>(*count, all.size());
  if (listed != nullptr) std::copy_n(all.begin(), *count, listed);
  return result;
}
INTERCEPT(vkEnumerateDeviceExtensionProperties, ListExtensions);

}  // namespace
}  // namespace gemcut::test_layer
