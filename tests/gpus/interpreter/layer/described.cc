// Reports an interpreted GPU's subgroups and matrices, in every Vulkan structure that has them.
#include "tests/gpus/interpreter/layer/described.h"

#include <algorithm>
#include <cstring>

#include "tests/gpus/layer/layer.h"

namespace gemcut::test_layer {

interpreter::Gpu DescribedGpu() {
  const auto number = [](std::string_view name, uint32_t usual) -> uint32_t { return Setting(name).value_or(usual); };
  const uint32_t rows = number("matrix_rows", 16);
  return {.subgroup_size = number("subgroup", 32),
          .matrices = {{rows, 16, 16, /*integers=*/false}, {rows, 16, number("int8_depth", 16), /*integers=*/true}},
          .most_rounds = Setting("rounds").value_or(UINT64_MAX)};
}

namespace {

void Describe(VkPhysicalDeviceProperties& device) {
  std::strcpy(device.deviceName, "SPIR-V interpreter");
  device.vendorID = Setting("vendor").value_or(device.vendorID);
  device.limits.timestampPeriod = 1;
}

void GetProperties(VkPhysicalDevice adapter, VkPhysicalDeviceProperties* device) {
  BELOW(vkGetPhysicalDeviceProperties)(adapter, device);
  Describe(*device);
}
INTERCEPT(vkGetPhysicalDeviceProperties, GetProperties);

void GetProperties2(VkPhysicalDevice adapter, VkPhysicalDeviceProperties2* all) {
  BELOW(vkGetPhysicalDeviceProperties2)(adapter, all);
  Describe(all->properties);
  const uint32_t usual = DescribedGpu().subgroup_size;
  const auto set_size = [&](auto* part) {
    if (part != nullptr) part->subgroupSize = usual;
  };
  const auto set_range = [&](auto* part) {
    if (part == nullptr) return;
    part->minSubgroupSize = Setting("least_subgroup").value_or(usual);
    part->maxSubgroupSize = usual;
    part->maxComputeWorkgroupSubgroups = all->properties.limits.maxComputeWorkGroupInvocations / part->minSubgroupSize;
  };
  const auto set_rounding = [](auto* part) {
    if (part != nullptr) part->shaderRoundingModeRTEFloat16 = VK_TRUE;
  };
  set_size(Find<VkPhysicalDeviceVulkan11Properties>(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES));
  set_size(Find<VkPhysicalDeviceSubgroupProperties>(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES));
  set_range(Find<VkPhysicalDeviceVulkan13Properties>(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES));
  set_range(Find<VkPhysicalDeviceSubgroupSizeControlProperties>(
      all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES));
  set_rounding(Find<VkPhysicalDeviceVulkan12Properties>(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES));
  set_rounding(
      Find<VkPhysicalDeviceFloatControlsProperties>(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES));
}
INTERCEPT(vkGetPhysicalDeviceProperties2, GetProperties2);

// VkCooperativeMatrixPropertiesKHR, which is newer than Debian 12's headers.
struct MatrixProperties {
  enum Component : uint32_t { kFloat16 = 0, kFloat32 = 1, kInt8 = 3, kInt32 = 5, kUint8 = 7, kUint32 = 9 };
  static constexpr uint32_t kSubgroupScope = 3;

  VkBaseOutStructure head;
  uint32_t m, n, k;
  Component a, b, c, result;
  VkBool32 saturates = VK_FALSE;
  uint32_t scope = kSubgroupScope;
};

VkResult ListMatrices(VkPhysicalDevice /*adapter*/, uint32_t* count, MatrixProperties* listed) {
  using enum MatrixProperties::Component;
  std::vector<MatrixProperties> all;
  for (const auto [m, n, k, integers] : DescribedGpu().matrices) {
    if (!integers) all.push_back({{}, m, n, k, kFloat16, kFloat16, kFloat32, kFloat32});
    if (integers) all.push_back({{}, m, n, k, kInt8, kInt8, kInt32, kInt32});
    if (integers) all.push_back({{}, m, n, k, kUint8, kUint8, kUint32, kUint32});
  }
  *count = listed == nullptr ? all.size() : std::min<size_t>(*count, all.size());
  for (uint32_t i = 0; listed != nullptr && i < *count; ++i) {
    all[i].head = listed[i].head;
    listed[i] = all[i];
  }
  return *count == all.size() ? VK_SUCCESS : VK_INCOMPLETE;
}
const bool kListMatrices =
    Intercept("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", reinterpret_cast<PFN_vkVoidFunction>(ListMatrices));

}  // namespace
}  // namespace gemcut::test_layer
