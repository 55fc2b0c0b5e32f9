#include "tests/gpus/layer/layer.h"

#include <vulkan/vk_layer.h>

#include <map>
#include <string>

namespace gemcut::test_layer {
namespace {

struct Chain {
  VkInstance instance = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr of_instance = nullptr;
  PFN_GetPhysicalDeviceProcAddr of_adapter = nullptr;
  PFN_vkGetDeviceProcAddr of_device = nullptr;
} below;

using Functions = std::map<std::string, PFN_vkVoidFunction, std::less<>>;

Functions& Replacements() {
  static Functions replacements;
  return replacements;
}

// The loader's link to the next layer, which is taken off its list.
template <typename Info>
auto* TakeLink(const void* chain, VkStructureType type) {
  while (static_cast<const Info*>(chain)->sType != type ||
         static_cast<const Info*>(chain)->function != VK_LAYER_LINK_INFO) {
    chain = static_cast<const Info*>(chain)->pNext;
  }
  auto* info = const_cast<Info*>(static_cast<const Info*>(chain));
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

Functions of_instance;  // Once there is a device, asking the instance gives the top of the chain, and not the next.

VkResult CreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator, VkInstance* made) {
  const auto* link = TakeLink<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  below.of_instance = link->pfnNextGetInstanceProcAddr;
  below.of_adapter = link->pfnNextGetPhysicalDeviceProcAddr;
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(below.of_instance(nullptr, "vkCreateInstance"));
  if (const VkResult result = create(info, allocator, made); result != VK_SUCCESS) return result;
  below.instance = *made;
  for (const auto& [name, replacement] : Replacements()) {
    if (name.find("Device") != std::string::npos) of_instance[name] = below.of_instance(*made, name.c_str());
  }
  return VK_SUCCESS;
}
INTERCEPT(vkCreateInstance, CreateInstance);

// These are defaults, which the layer's other files override in any order of registration.
const bool kCreateDevice =
    Replacements().emplace("vkCreateDevice", reinterpret_cast<PFN_vkVoidFunction>(CreateDeviceBelow)).second;

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char* name) {
  const auto found = Replacements().find(name);
  if (found != Replacements().end()) return found->second;
  return below.of_instance == nullptr ? nullptr : below.of_instance(instance, name);
}
INTERCEPT(vkGetInstanceProcAddr, GetInstanceProcAddr);

// The loader asks here for the functions of extensions that are newer than it.
PFN_vkVoidFunction GetAdapterProcAddr(VkInstance instance, const char* name) {
  const auto found = Replacements().find(name);
  return found != Replacements().end() ? found->second : below.of_adapter(instance, name);
}

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name) {
  const auto found = Replacements().find(name);
  return found != Replacements().end() ? found->second : below.of_device(device, name);
}
INTERCEPT(vkGetDeviceProcAddr, GetDeviceProcAddr);

}  // namespace

VkResult CreateDeviceBelow(VkPhysicalDevice adapter, const VkDeviceCreateInfo* info,
                           const VkAllocationCallbacks* allocator, VkDevice* made) {
  below.of_device = TakeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
                        ->pfnNextGetDeviceProcAddr;
  const VkResult result = BELOW(vkCreateDevice)(adapter, info, allocator, made);
  below.device = *made;
  return result;
}

PFN_vkVoidFunction Below(const char* name) {
  const auto found = of_instance.find(name);
  return found != of_instance.end() ? found->second : below.of_device(below.device, name);
}

bool Intercept(const char* name, PFN_vkVoidFunction replacement) {
  return Replacements().insert_or_assign(name, replacement).second;
}

}  // namespace gemcut::test_layer

extern "C" VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* interface) {
  interface->loaderLayerInterfaceVersion = 2;
  interface->pfnGetInstanceProcAddr = gemcut::test_layer::GetInstanceProcAddr;
  interface->pfnGetDeviceProcAddr = gemcut::test_layer::GetDeviceProcAddr;
  interface->pfnGetPhysicalDeviceProcAddr = gemcut::test_layer::GetAdapterProcAddr;
  return VK_SUCCESS;
}
