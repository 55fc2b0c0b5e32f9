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
  absl::StatusOr<std::vector<double>> Times() override;

 private:
  Submission(Device& device, Pipelines& pipelines);
  absl::Status Check(VkResult result) { return device_.Check(result, "record a step"); }
  absl::Status Begin(std::span<const GpuCommand> commands);
  absl::Status Add(const GpuLaunch& launch);
  absl::Status Add(const GpuCopy& copy);
  absl::Status Add(const GpuBarrier& barrier);
  absl::Status Add(const GpuTimestamp& timestamp);
  absl::Status MakeRoomForTimes(uint32_t count);

  Device& device_;
  Pipelines& pipelines_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  Owned<VkQueryPool> times_;
  uint32_t timestamps_ = 0;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
};

}  // namespace gemcut::vulkan
