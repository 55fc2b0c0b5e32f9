// A buffer with an allocation of its own.
#pragma once

#include "runtime/devices/vulkan/device.h"

namespace gemcut::vulkan {

class Buffer : public GpuBuffer {
 public:
  static absl::StatusOr<std::unique_ptr<GpuBuffer>> Allocate(Device& device, int64_t bytes, Place place);
  static VkBuffer HandleOf(const GpuRange& range) { return static_cast<const Buffer*>(range.buffer)->buffer_.get(); }

  std::byte* mapped() const override { return static_cast<std::byte*>(mapped_); }

 private:
  explicit Buffer(const Device& device) : memory_(device, vkFreeMemory), buffer_(device, vkDestroyBuffer) {}

  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  void* mapped_ = nullptr;
};

}  // namespace gemcut::vulkan
