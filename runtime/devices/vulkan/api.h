// Vulkan's functions, which volk finds when the program runs, so that it starts without a loader.
#pragma once

#include <volk.h>

#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::vulkan {

// Vulkan 1.2, made on the first call and kept. The error says why there is none.
absl::StatusOr<VkInstance> Instance();

// What a call that fills an array gives, asked first for the count.
template <typename Item, typename Call>
std::vector<Item> Enumerate(Call call, const Item& blank = {}) {
  uint32_t count = 0;
  call(&count, nullptr);
  std::vector<Item> items(count, blank);
  call(&count, items.data());
  items.resize(count);
  return items;
}

// Puts `part` at the front of the chain of structures that extend `head`.
template <typename Head, typename Part>
void Chain(Head& head, Part& part) {
  part.pNext = const_cast<void*>(head.pNext);
  head.pNext = &part;
}

// VK_KHR_cooperative_matrix, which is newer than Debian 12's headers.
namespace matrices {

inline constexpr const char* kExtension = "VK_KHR_cooperative_matrix";
inline constexpr const char* kListShapes = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
enum Component : uint32_t { kFloat16 = 0, kFloat32 = 1, kInt8 = 3, kInt32 = 5 };
inline constexpr uint32_t kSubgroupScope = 3;

struct Features {
  uint32_t sType = 1000506000;
  void* pNext = nullptr;
  VkBool32 cooperativeMatrix = VK_FALSE, cooperativeMatrixRobustBufferAccess = VK_FALSE;
};

struct Shape {
  uint32_t sType = 1000506001;
  void* pNext = nullptr;
  uint32_t m = 0, n = 0, k = 0;
  uint32_t a = 0, b = 0, c = 0, result = 0;  // Components.
  VkBool32 saturates = VK_FALSE;
  uint32_t scope = 0;
};

using ListShapes = VkResult(VKAPI_PTR*)(VkPhysicalDevice device, uint32_t* count, Shape* shapes);

}  // namespace matrices
}  // namespace gemcut::vulkan
