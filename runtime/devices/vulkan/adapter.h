// A physical device: what it can do, and how to ask for that.
#pragma once

#include "runtime/devices/gpu/gpu.h"
#include "runtime/devices/vulkan/api.h"

namespace gemcut::vulkan {

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  GpuTraits traits;
  uint32_t queue_family = 0;
  VkPhysicalDeviceMemoryProperties memory = {};
  std::string cache_id;  // The same for drivers that can read each other's pipelines.
  bool can_pin_subgroups = false;
  double seconds_per_tick = 0;
  uint32_t clock_bits = 0;

  // The types of memory that suit a buffer, the best first.
  std::vector<uint32_t> MemoryTypes(GpuBuffer::Place place, uint32_t allowed) const;

  // Creates a logical device with one queue, and the features that the traits promise.
  VkResult CreateDevice(VkDevice& device) const;
};

// Lists them in the loader's order, which gives their numbers. The error says why Vulkan is unavailable.
absl::StatusOr<std::vector<Adapter>> ListAdapters();

}  // namespace gemcut::vulkan
