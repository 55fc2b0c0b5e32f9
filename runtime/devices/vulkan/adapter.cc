#include "runtime/devices/vulkan/adapter.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"

namespace gemcut::vulkan {
namespace {

constexpr int kLeastSubgroup = 8;
constexpr int kMostSubgroup = 64;
constexpr uint32_t kIntelVendor = 0x8086;

// Before Mesa 25, lavapipe silently ends a thread's loops once they have made 65,535 rounds in all. This leaves
// attention 8 for each key, which tests/gpus/test_limits.py holds it to.
constexpr int64_t kOldLavapipeKeys = 8192;

// Its `driverVersion` is always 1, and its `driverInfo` is like "Mesa 22.3.6 (LLVM 15.0.6)".
bool IsOldLavapipe(const VkPhysicalDeviceVulkan12Properties& driver) {
  const absl::string_view version = absl::StripPrefix(driver.driverInfo, "Mesa ");
  int major = 0;
  std::from_chars(version.data(), version.data() + version.size(), major);
  return driver.driverID == VK_DRIVER_ID_MESA_LLVMPIPE && major < 25;
}

// The optional features that shaders use, to be asked about or asked for.
struct Features {
  Features(bool with_subgroups, bool with_dot, bool with_matrices) {
    Chain(all, vulkan12);
    if (with_subgroups) Add(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroups);
    if (with_dot) Add(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot);
    if (with_matrices) Add(matrices::kExtension, matrix);
  }
  Features(const Features&) = delete;

  void Add(const char* extension, auto& part) {
    extensions.push_back(extension);
    Chain(all, part);
  }

  std::vector<const char*> extensions;
  VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan12Features vulkan12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  matrices::Features matrix;
};

class Survey {
 public:
  explicit Survey(Adapter& adapter) : adapter_(adapter), traits_(adapter.traits) {
    const auto list = [&](auto... out) { vkEnumerateDeviceExtensionProperties(adapter.handle, nullptr, out...); };
    for (const VkExtensionProperties& found : Enumerate<VkExtensionProperties>(list))
      extensions_.emplace(found.extensionName);
  }

  void Run() {
    vkGetPhysicalDeviceProperties(adapter_.handle, &all_.properties);
    Identify();
    if (const uint32_t version = all_.properties.apiVersion; version < VK_API_VERSION_1_2) {
      traits_.obstacle = Cat("it has Vulkan 1.", VK_API_VERSION_MINOR(version), ", and gemcut needs 1.2");
      return;
    }
    Features features(Has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME),
                      Has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME), Has(matrices::kExtension));
    vkGetPhysicalDeviceFeatures2(adapter_.handle, &features.all);
    Chain(all_, vulkan11_);
    Chain(all_, vulkan12_);
    if (Has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) Chain(all_, subgroups_);
    if (Has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) Chain(all_, dot_);
    vkGetPhysicalDeviceProperties2(adapter_.handle, &all_);
    traits_.driver = Cat(vulkan12_.driverName, " ", vulkan12_.driverInfo);
    traits_.integer_dot = features.dot.shaderIntegerDotProduct && dot_.integerDotProduct4x8BitPackedSignedAccelerated;
    ReadLimits();
    ReadMemory();
    FindQueue();
    ReadSubgroups(features);
    ReadMatrices(features);
  }

 private:
  bool Has(const char* extension) const { return extensions_.contains(extension); }

  void Identify() {
    const VkPhysicalDeviceProperties& device = all_.properties;
    using enum GpuTraits::Kind;
    traits_.name = device.deviceName;
    traits_.kind = device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? kDiscrete
                   : device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU        ? kSoftware
                                                                             : kIntegrated;
    adapter_.cache_id = absl::BytesToHexString({reinterpret_cast<const char*>(device.pipelineCacheUUID), VK_UUID_SIZE});
  }

  void ReadLimits() {
    const VkPhysicalDeviceLimits& limits = all_.properties.limits;
    traits_.max_binding = limits.maxStorageBufferRange;
    traits_.max_allocation = static_cast<int64_t>(std::min<uint64_t>(vulkan11_.maxMemoryAllocationSize, INT64_MAX));
    traits_.max_bindings = std::min(limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers);
    traits_.max_threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
    if (IsOldLavapipe(vulkan12_)) traits_.max_keys = kOldLavapipeKeys;
    traits_.shared_bytes = limits.maxComputeSharedMemorySize;
    traits_.max_workgroups = std::min(limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]);
  }

  // An integrated GPU may call only a small part of the machine's memory its own, and use the rest as fast.
  void ReadMemory() {
    VkPhysicalDeviceMemoryProperties2 memory = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    const bool has_budget = Has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
    if (has_budget) Chain(memory, budget);
    vkGetPhysicalDeviceMemoryProperties2(adapter_.handle, &memory);
    adapter_.memory = memory.memoryProperties;
    for (uint32_t i = 0; i < adapter_.memory.memoryHeapCount; ++i) {
      const VkMemoryHeap& heap = adapter_.memory.memoryHeaps[i];
      const bool counts =
          traits_.kind != GpuTraits::Kind::kDiscrete || (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0;
      if (!counts || std::cmp_less_equal(heap.size, traits_.memory)) continue;
      traits_.memory = static_cast<int64_t>(heap.size);
      const uint64_t left = budget.heapBudget[i] - std::min(budget.heapUsage[i], budget.heapBudget[i]);
      traits_.free_memory = static_cast<int64_t>(has_budget ? left : heap.size);
    }
  }

  // Prefers a queue without graphics, so that long dispatches do not hold up the display.
  void FindQueue() {
    const auto families = Enumerate<VkQueueFamilyProperties>(
        [&](auto... out) { vkGetPhysicalDeviceQueueFamilyProperties(adapter_.handle, out...); });
    const auto merit = [](const VkQueueFamilyProperties& family) {
      return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) == 0    ? 0
             : (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0 ? 1
                                                                : 2;
    };
    const auto best = std::ranges::max_element(families, {}, merit);
    if (best == families.end() || merit(*best) == 0) traits_.obstacle = "it has no queue for computing";
    adapter_.queue_family = best - families.begin();
    adapter_.clock_bits = best == families.end() ? 0 : best->timestampValidBits;
    adapter_.seconds_per_tick = all_.properties.limits.timestampPeriod * 1e-9;
    traits_.has_clock = adapter_.clock_bits != 0;
  }

  void ReadSubgroups(const Features& features) {
    constexpr VkSubgroupFeatureFlags kNeeded = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    if (!features.subgroups.subgroupSizeControl || !features.subgroups.computeFullSubgroups ||
        (vulkan11_.subgroupSupportedOperations & kNeeded) != kNeeded) {
      return;
    }
    adapter_.can_pin_subgroups = (subgroups_.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    if (!adapter_.can_pin_subgroups && subgroups_.minSubgroupSize != subgroups_.maxSubgroupSize) return;
    const int least = std::max<int>(static_cast<int>(subgroups_.minSubgroupSize), kLeastSubgroup);
    const int most = std::min<int>(static_cast<int>(subgroups_.maxSubgroupSize), kMostSubgroup);
    if (least > most) return;
    traits_.least_subgroup = least;
    traits_.most_subgroup = most;
    // On Intel, a subgroup has the same registers whatever its size, so a wider one leaves each thread fewer.
    const bool is_intels = all_.properties.vendorID == kIntelVendor;
    traits_.subgroup = is_intels ? least : std::clamp<int>(static_cast<int>(vulkan11_.subgroupSize), least, most);
    if (!adapter_.can_pin_subgroups) return;
    traits_.max_threads =
        std::min(traits_.max_threads, int64_t{subgroups_.maxComputeWorkgroupSubgroups} * traits_.subgroup);
  }

  void ReadMatrices(const Features& features) {
    if (!features.matrix.cooperativeMatrix || !features.vulkan12.shaderFloat16 ||
        !features.vulkan12.vulkanMemoryModel || !features.vulkan12.vulkanMemoryModelDeviceScope ||
        !vulkan12_.shaderRoundingModeRTEFloat16) {
      return;
    }
    // AMD's own drivers claim matrices on every GPU. Those that have them, from RDNA 3 on, also have this instruction.
    const bool is_amds =
        vulkan12_.driverID == VK_DRIVER_ID_AMD_PROPRIETARY || vulkan12_.driverID == VK_DRIVER_ID_AMD_OPEN_SOURCE;
    if (is_amds && !dot_.integerDotProduct4x8BitPackedMixedSignednessAccelerated) return;
    const auto list = reinterpret_cast<matrices::ListShapes>(vkGetInstanceProcAddr(*Instance(), matrices::kListShapes));
    if (list == nullptr) return;
    for (const matrices::Shape& shape :
         Enumerate<matrices::Shape>([&](auto... out) { list(adapter_.handle, out...); })) {
      const auto sums = [&](matrices::Component factors, matrices::Component result) {
        return shape.a == factors && shape.b == factors && shape.c == result && shape.result == result;
      };
      const bool integers = features.vulkan12.shaderInt8 && sums(matrices::kInt8, matrices::kInt32);
      if ((integers || sums(matrices::kFloat16, matrices::kFloat32)) && !shape.saturates &&
          shape.scope == matrices::kSubgroupScope) {
        traits_.matrices.emplace_back(shape.m, shape.n, shape.k, integers);
      }
    }
  }

  Adapter& adapter_;
  GpuTraits& traits_;
  std::set<std::string> extensions_;
  VkPhysicalDeviceProperties2 all_ = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties vulkan11_ = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties vulkan12_ = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                                                  .driverID = VK_DRIVER_ID_MAX_ENUM};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups_ = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dot_ = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
};

}  // namespace

std::vector<uint32_t> Adapter::MemoryTypes(GpuBuffer::Place place, uint32_t allowed) const {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  std::vector<VkMemoryPropertyFlags> wishes = {kMapped | kCached, kMapped};
  if (place == GpuBuffer::Place::kDevice) wishes = {kLocal, traits.kind == GpuTraits::Kind::kDiscrete ? kLocal : 0};
  // Among the types that have the wanted flags, Vulkan lists first those with the fewest other flags.
  std::vector<uint32_t> types;
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const VkMemoryPropertyFlags flags = memory.memoryTypes[type].propertyFlags;
      const bool is_ordinary = (flags & ~(kLocal | kMapped | kCached)) == 0;
      if ((allowed >> type & 1) != 0 && is_ordinary && (flags & wish) == wish) types.push_back(type);
    }
  }
  return types;
}

VkResult Adapter::CreateDevice(VkDevice& device) const {
  const bool has_matrices = !traits.matrices.empty();
  Features features(traits.subgroup != 0, traits.integer_dot, has_matrices);
  features.subgroups.subgroupSizeControl = features.subgroups.computeFullSubgroups = VK_TRUE;
  features.dot.shaderIntegerDotProduct = features.matrix.cooperativeMatrix = VK_TRUE;
  features.vulkan12.shaderFloat16 = features.vulkan12.vulkanMemoryModel = has_matrices;
  features.vulkan12.shaderInt8 = std::ranges::any_of(traits.matrices, &schema::MatrixShape::integers);
  // With Vulkan's memory model, any shader's atomics on a buffer need this.
  features.vulkan12.vulkanMemoryModelDeviceScope = has_matrices;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &features.all,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = static_cast<uint32_t>(features.extensions.size()),
                                   .ppEnabledExtensionNames = features.extensions.data()};
  return vkCreateDevice(handle, &info, nullptr, &device);
}

absl::StatusOr<std::vector<Adapter>> ListAdapters() {
  ASSIGN_OR_RETURN(const VkInstance instance, Instance());
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle :
       Enumerate<VkPhysicalDevice>([&](auto... out) { vkEnumeratePhysicalDevices(instance, out...); })) {
    const auto number = static_cast<int>(adapters.size());
    Survey(adapters.emplace_back(Adapter{.handle = handle, .traits = {.api = "vulkan", .number = number}})).Run();
  }
  if (adapters.empty()) return absl::NotFoundError("Vulkan has no GPU");
  return adapters;
}

}  // namespace gemcut::vulkan
