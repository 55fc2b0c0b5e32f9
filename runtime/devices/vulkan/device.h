// A logical device and its queue, and the handles that belong to it.
#pragma once

#include <memory>

#include "runtime/devices/vulkan/adapter.h"

namespace gemcut::vulkan {

class Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Open(Adapter adapter);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const Adapter& adapter() const { return adapter_; }
  VkDevice handle() const { return handle_; }

  // `action` completes "failed to".
  absl::Status Check(VkResult result, std::string_view action);

  absl::Status Submit(VkCommandBuffer commands, VkFence fence);
  absl::Status Wait(VkFence fence);

  // Converts a reading of its clock, which may wrap round, to seconds since the first reading. Readings must come in
  // order.
  double SecondsAt(uint64_t ticks) {
    const uint64_t mask = ~uint64_t{0} >> (64 - adapter_.clock_bits);
    ticks_passed_ += (ticks - last_ticks_.value_or(ticks)) & mask;
    last_ticks_ = ticks;
    return static_cast<double>(ticks_passed_) * adapter_.seconds_per_tick;
  }

  // Whether it was lost or stopped answering. Its objects are then left alone, as destroying them may wait for it.
  bool is_lost() const { return !loss_.ok(); }

 private:
  explicit Device(Adapter adapter) : adapter_(std::move(adapter)) {}

  Adapter adapter_;
  VkDevice handle_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  absl::Status loss_;
  std::optional<uint64_t> last_ticks_;
  uint64_t ticks_passed_ = 0;
};

// Owns one object of a device.
template <typename Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned(const Device& device, Destroy destroy) : device_(device), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE && !device_.is_lost()) destroy_(device_.handle(), handle_, nullptr);
  }

  Handle get() const { return handle_; }
  Handle* address() { return &handle_; }

 private:
  const Device& device_;
  Destroy destroy_;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace gemcut::vulkan
