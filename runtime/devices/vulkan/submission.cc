#include "runtime/devices/vulkan/submission.h"

#include "runtime/devices/vulkan/buffer.h"

namespace gemcut::vulkan {

Submission::Submission(Device& device, Pipelines& pipelines)
    : device_(device),
      pipelines_(pipelines),
      descriptors_(device, vkDestroyDescriptorPool),
      pool_(device, vkDestroyCommandPool),
      fence_(device, vkDestroyFence),
      times_(device, vkDestroyQueryPool) {}

absl::StatusOr<std::unique_ptr<GpuSubmission>> Submission::Record(Device& device, Pipelines& pipelines,
                                                                  std::span<const GpuCommand> commands) {
  std::unique_ptr<Submission> made(new Submission(device, pipelines));
  RETURN_IF_ERROR(made->Begin(commands));
  const auto is_timestamp = [](const GpuCommand& command) { return std::holds_alternative<GpuTimestamp>(command); };
  RETURN_IF_ERROR(made->MakeRoomForTimes(std::ranges::count_if(commands, is_timestamp)));
  for (const GpuCommand& command : commands) {
    RETURN_IF_ERROR(std::visit([&](const auto& kind) { return made->Add(kind); }, command));
  }
  RETURN_IF_ERROR(made->Check(vkEndCommandBuffer(made->commands_)));
  return made;
}

absl::Status Submission::Begin(std::span<const GpuCommand> commands) {
  VkDescriptorPoolSize buffers = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 0};
  VkDescriptorPoolCreateInfo sets = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .poolSizeCount = 1, .pPoolSizes = &buffers};
  for (const GpuCommand& command : commands) {
    if (const auto* launch = std::get_if<GpuLaunch>(&command)) {
      ++sets.maxSets;
      buffers.descriptorCount += launch->bindings.size();
    }
  }
  VkDevice device = device_.handle();
  if (sets.maxSets != 0) RETURN_IF_ERROR(Check(vkCreateDescriptorPool(device, &sets, nullptr, descriptors_.address())));
  const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  RETURN_IF_ERROR(Check(vkCreateFence(device, &fence, nullptr, fence_.address())));
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = device_.adapter().queue_family};
  RETURN_IF_ERROR(Check(vkCreateCommandPool(device, &pool, nullptr, pool_.address())));
  const VkCommandBufferAllocateInfo buffer = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
  RETURN_IF_ERROR(Check(vkAllocateCommandBuffers(device, &buffer, &commands_)));
  const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return Check(vkBeginCommandBuffer(commands_, &begin));
}

absl::Status Submission::Add(const GpuLaunch& launch) {
  const auto count = static_cast<uint32_t>(launch.bindings.size());
  ASSIGN_OR_RETURN(VkPipeline pipeline, pipelines_.Get(*launch.shader));
  ASSIGN_OR_RETURN(const Layouts* layouts, pipelines_.LayoutsFor(count));
  VkDescriptorSetLayout layout = layouts->set.get();
  const VkDescriptorSetAllocateInfo wish = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = descriptors_.get(),
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  RETURN_IF_ERROR(Check(vkAllocateDescriptorSets(device_.handle(), &wish, &set)));
  std::vector<VkDescriptorBufferInfo> buffers(count);
  std::vector<VkWriteDescriptorSet> writes(count);
  for (uint32_t i = 0; i < count; ++i) {
    const GpuRange& range = launch.bindings[i];
    buffers[i] = {Buffer::HandleOf(range), static_cast<VkDeviceSize>(range.offset),
                  static_cast<VkDeviceSize>(range.size)};
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &buffers[i]};
  }
  vkUpdateDescriptorSets(device_.handle(), count, writes.data(), 0, nullptr);
  vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layouts->pipeline.get(), 0, 1, &set, 0, nullptr);
  vkCmdPushConstants(commands_, layouts->pipeline.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof launch.constants,
                     &launch.constants);
  vkCmdDispatch(commands_, launch.blocks, launch.items, 1);
  return absl::OkStatus();
}

absl::Status Submission::Add(const GpuCopy& copy) {
  const VkBufferCopy region = {static_cast<VkDeviceSize>(copy.from.offset), static_cast<VkDeviceSize>(copy.to.offset),
                               static_cast<VkDeviceSize>(copy.from.size)};
  vkCmdCopyBuffer(commands_, Buffer::HandleOf(copy.from), Buffer::HandleOf(copy.to), 1, &region);
  return absl::OkStatus();
}

absl::Status Submission::Add(const GpuBarrier& barrier) {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  VkMemoryBarrier memory = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = kWrites, .dstAccessMask = kWrites | kReads};
  if (barrier.for_host) memory.dstAccessMask |= VK_ACCESS_HOST_READ_BIT;
  vkCmdPipelineBarrier(commands_, kStages, barrier.for_host ? kStages | VK_PIPELINE_STAGE_HOST_BIT : kStages, 0, 1,
                       &memory, 0, nullptr, 0, nullptr);
  return absl::OkStatus();
}

absl::Status Submission::MakeRoomForTimes(uint32_t count) {
  if (count == 0) return absl::OkStatus();
  const VkQueryPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = count};
  RETURN_IF_ERROR(Check(vkCreateQueryPool(device_.handle(), &pool, nullptr, times_.address())));
  vkCmdResetQueryPool(commands_, times_.get(), 0, count);
  return absl::OkStatus();
}

absl::Status Submission::Add(const GpuTimestamp& /*timestamp*/) {
  vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, times_.get(), timestamps_++);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> Submission::Times() {
  std::vector<uint64_t> ticks(timestamps_);
  std::vector<double> seconds(timestamps_);
  if (timestamps_ == 0) return seconds;
  const VkResult result =
      vkGetQueryPoolResults(device_.handle(), times_.get(), 0, timestamps_, ticks.size() * sizeof ticks[0],
                            ticks.data(), sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  RETURN_IF_ERROR(device_.Check(result, "read its clock"));
  for (size_t i = 0; i < ticks.size(); ++i) seconds[i] = device_.SecondsAt(ticks[i]);
  return seconds;
}

}  // namespace gemcut::vulkan
