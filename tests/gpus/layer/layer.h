// A Vulkan layer that makes lavapipe imitate other GPUs, fail on demand, and log its work. It serves one instance and
// one thread.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include "tests/gpus/settings.h"

namespace gemcut::test_layer {

// The function of that name in the layer below, or in the driver.
PFN_vkVoidFunction Below(const char* name);
#define BELOW(function) reinterpret_cast<PFN_##function>(::gemcut::test_layer::Below(#function))

// A replacement of vkCreateDevice must call this to create the device.
VkResult CreateDeviceBelow(VkPhysicalDevice adapter, const VkDeviceCreateInfo* info,
                           const VkAllocationCallbacks* allocator, VkDevice* made);

// Puts `replacement` in the place of a Vulkan function, when the layer is loaded.
bool Intercept(const char* name, PFN_vkVoidFunction replacement);
#define INTERCEPT(function, replacement) \
  const bool k##replacement = Intercept(#function, reinterpret_cast<PFN_vkVoidFunction>(PFN_##function{replacement}))

// The structure of that type in a chain, or null.
template <typename Part>
Part* Find(void* chain, VkStructureType type) {
  auto* part = static_cast<VkBaseOutStructure*>(chain);
  while (part != nullptr && part->sType != type) part = part->pNext;
  return reinterpret_cast<Part*>(part);
}

}  // namespace gemcut::test_layer
