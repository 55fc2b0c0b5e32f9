#include "runtime/devices/vulkan/device.h"

#include "runtime/platform/options.h"

namespace gemcut::vulkan {
namespace {

// Far more than a submission takes. A software driver first compiles its shaders, which can take minutes.
uint64_t DeadlineSeconds(const GpuTraits& gpu) { return gpu.kind == GpuTraits::Kind::kSoftware ? 1200 : 120; }

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Open(Adapter adapter) {
  std::unique_ptr<Device> device(new Device(std::move(adapter)));
  RETURN_IF_ERROR(device->Check(device->adapter_.CreateDevice(device->handle_), "start"));
  vkGetDeviceQueue(device->handle_, device->adapter_.queue_family, 0, &device->queue_);
  return device;
}

Device::~Device() {
  if (handle_ != VK_NULL_HANDLE && !is_lost()) vkDestroyDevice(handle_, nullptr);
}

absl::Status Device::Check(VkResult result, std::string_view action) {
  if (result == VK_SUCCESS) return absl::OkStatus();
  const std::string label = adapter_.traits.label();
  if (result == VK_ERROR_DEVICE_LOST || result == VK_TIMEOUT) {
    const std::string what =
        result == VK_TIMEOUT ? Cat("gave no answer in ", DeadlineSeconds(adapter_.traits), " s") : "was lost";
    return loss_ = absl::UnavailableError(Cat("the GPU ", label, " ", what, ", as when its driver resets it; ",
                                              "run again, and if it recurs, update the driver or ", UseCpuRemedy()));
  }
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY) {
    return absl::ResourceExhaustedError(Cat(label, " had too little memory to ", action, "; ", GpuMemoryRemedy()));
  }
  return absl::InternalError(Cat(label, " failed to ", action, ", with Vulkan's error ", static_cast<int>(result),
                                 "; update its driver, or ", UseCpuRemedy()));
}

absl::Status Device::Submit(VkCommandBuffer commands, VkFence fence) {
  RETURN_IF_ERROR(loss_);
  const VkSubmitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  RETURN_IF_ERROR(Check(vkResetFences(handle_, 1, &fence), "start a step"));
  return Check(vkQueueSubmit(queue_, 1, &info, fence), "start a step");
}

absl::Status Device::Wait(VkFence fence) {
  RETURN_IF_ERROR(loss_);
  return Check(vkWaitForFences(handle_, 1, &fence, VK_TRUE, DeadlineSeconds(adapter_.traits) * 1'000'000'000),
               "finish a step");
}

}  // namespace gemcut::vulkan
