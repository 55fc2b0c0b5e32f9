#include "runtime/devices/vulkan/buffer.h"

#include "runtime/platform/sizes.h"

namespace gemcut::vulkan {

absl::StatusOr<std::unique_ptr<GpuBuffer>> Buffer::Allocate(Device& device, int64_t bytes, Place place) {
  std::unique_ptr<Buffer> made(new Buffer(device));
  const std::string action = Cat("allocate ", FormatBytes(bytes));
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = static_cast<VkDeviceSize>(bytes),
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  RETURN_IF_ERROR(device.Check(vkCreateBuffer(device.handle(), &info, nullptr, made->buffer_.address()), action));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device.handle(), made->buffer_.get(), &needs);

  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const uint32_t type : device.adapter().MemoryTypes(place, needs.memoryTypeBits)) {
    const VkMemoryAllocateInfo wish = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    result = vkAllocateMemory(device.handle(), &wish, nullptr, &memory);
    if (result == VK_SUCCESS) *made->memory_.address() = memory;
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY) break;
  }
  if (result == VK_SUCCESS) result = vkBindBufferMemory(device.handle(), made->buffer_.get(), made->memory_.get(), 0);
  if (result == VK_SUCCESS && place == Place::kHost) {
    result = vkMapMemory(device.handle(), made->memory_.get(), 0, VK_WHOLE_SIZE, 0, &made->mapped_);
  }
  RETURN_IF_ERROR(device.Check(result, action));
  return made;
}

}  // namespace gemcut::vulkan
