// A recorded command buffer, with the descriptors that it uses.
#pragma once

#include "runtime/devices/vulkan/pipelines.h"

namespace gemcut::vulkan {

class Submission : public GpuSubmission {
 public:
  static absl::StatusOr<std::unique_ptr<GpuSubmission>> Record(Device& device, Pipelines& pipelines,
                                                               std::span<const GpuCommand> commands);

  absl::Status Start() override { return device_.Submit(commands_, fence_.get()); }
  absl::Status Finish() override { return device_.Wait(fence_.get()); }

 private:
  Submission(Device& device, Pipelines& pipelines);
  absl::Status Check(VkResult result) { return device_.Check(result, "record a step"); }
  absl::Status Begin(std::span<const GpuCommand> commands);
  absl::Status Add(const GpuLaunch& launch);
  absl::Status Add(const GpuCopy& copy);
  absl::Status Add(const GpuBarrier& barrier);

  Device& device_;
  Pipelines& pipelines_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
};

}  // namespace gemcut::vulkan
