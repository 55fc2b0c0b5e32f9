// What the GPU is asked to do: each submission as a line of JSON in $TEST_GPU_LOG, and the failures that are set.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <numeric>
#include <string>

#include "tests/gpus/layer/layer.h"

namespace gemcut::test_layer {
namespace {

struct Recorded {
  VkDescriptorSet bound = VK_NULL_HANDLE;
  bool is_skipped = false;  // The pipeline that is bound.
  std::string commands;
};

std::map<VkCommandBuffer, Recorded> recorded;
std::map<VkDescriptorSet, std::string> descriptors;
std::map<VkPipeline, uint64_t> shaders;
uint64_t last_shader = 0;
uint64_t allocations = 0, allocated_bytes = 0, recordings = 0, submissions = 0;

void Append(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

std::string Range(VkBuffer buffer, uint64_t offset, uint64_t size) {
  return "[" + std::to_string(reinterpret_cast<uintptr_t>(buffer)) + "," + std::to_string(offset) + "," +
         std::to_string(size) + "]";
}

// New memory is full of NaNs, as a real GPU's may be, unless no shader will run. All of lavapipe's can be mapped.
VkResult Allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                  VkDeviceMemory* memory) {
  ++allocations;
  allocated_bytes += info->allocationSize;
  if (IsPast("allocation", info->allocationSize) || IsPast("full_after", allocations)) {
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  VkResult result = BELOW(vkAllocateMemory)(device, info, allocator, memory);
  if (result != VK_SUCCESS) return result;
  void* bytes = nullptr;
  result = BELOW(vkMapMemory)(device, *memory, 0, VK_WHOLE_SIZE, 0, &bytes);
  if (result != VK_SUCCESS) return result;
  std::memset(bytes, Setting("idle") ? 0 : 0xFF, info->allocationSize);
  BELOW(vkUnmapMemory)(device, *memory);
  return VK_SUCCESS;
}
INTERCEPT(vkAllocateMemory, Allocate);

void UpdateSets(VkDevice device, uint32_t count, const VkWriteDescriptorSet* writes, uint32_t copy_count,
                const VkCopyDescriptorSet* copies) {
  std::string ranges;
  for (uint32_t i = 0; i < count; ++i) {
    const VkDescriptorBufferInfo& range = *writes[i].pBufferInfo;
    Append(ranges, Range(range.buffer, range.offset, range.range));
  }
  descriptors[writes->dstSet] = ranges;
  BELOW(vkUpdateDescriptorSets)(device, count, writes, copy_count, copies);
}
INTERCEPT(vkUpdateDescriptorSets, UpdateSets);

VkResult Begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  ++recordings;
  recorded[commands] = {};
  return BELOW(vkBeginCommandBuffer)(commands, info);
}
INTERCEPT(vkBeginCommandBuffer, Begin);

// The sum of its words identifies a shader.
VkResult CreateModule(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                      VkShaderModule* made) {
  last_shader = std::accumulate(info->pCode, info->pCode + info->codeSize / 4, uint64_t{0});
  if (Setting("refuses_shader") == last_shader) return VK_ERROR_UNKNOWN;
  return BELOW(vkCreateShaderModule)(device, info, allocator, made);
}
INTERCEPT(vkCreateShaderModule, CreateModule);

VkResult CreatePipeline(VkDevice device, VkPipelineCache cache, uint32_t count, const VkComputePipelineCreateInfo* info,
                        const VkAllocationCallbacks* allocator, VkPipeline* made) {
  const VkResult result = BELOW(vkCreateComputePipelines)(device, cache, count, info, allocator, made);
  shaders[*made] = last_shader;
  return result;
}
INTERCEPT(vkCreateComputePipelines, CreatePipeline);

void BindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  recorded[commands].is_skipped = Setting("skips_shader") == shaders[pipeline];
  BELOW(vkCmdBindPipeline)(commands, point, pipeline);
}
INTERCEPT(vkCmdBindPipeline, BindPipeline);

void BindSets(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first,
              uint32_t count, const VkDescriptorSet* sets, uint32_t offset_count, const uint32_t* offsets) {
  recorded[commands].bound = *sets;
  BELOW(vkCmdBindDescriptorSets)(commands, point, layout, first, count, sets, offset_count, offsets);
}
INTERCEPT(vkCmdBindDescriptorSets, BindSets);

void Dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  Append(recorded[commands].commands, R"({"dispatch":[)" + descriptors[recorded[commands].bound] + "]}");
  if (!Setting("idle") && !recorded[commands].is_skipped) BELOW(vkCmdDispatch)(commands, x, y, z);
}
INTERCEPT(vkCmdDispatch, Dispatch);

void Copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy* region) {
  Append(recorded[commands].commands, R"({"copy":)" + Range(to, region->dstOffset, region->size) + "}");
  BELOW(vkCmdCopyBuffer)(commands, from, to, count, region);
}
INTERCEPT(vkCmdCopyBuffer, Copy);

void Barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after, VkDependencyFlags flags,
             uint32_t count, const VkMemoryBarrier* memory, uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
             uint32_t image_count, const VkImageMemoryBarrier* images) {
  Append(recorded[commands].commands, R"({"barrier":true})");
  BELOW(vkCmdPipelineBarrier)(commands, before, after, flags, count, memory, buffer_count, buffers, image_count,
                              images);
}
INTERCEPT(vkCmdPipelineBarrier, Barrier);

VkResult Submit(VkQueue queue, uint32_t count, const VkSubmitInfo* info, VkFence fence) {
  if (IsPast("lost_after", ++submissions)) return VK_ERROR_DEVICE_LOST;
  if (const char* log = std::getenv("TEST_GPU_LOG")) {
    std::ofstream(log, std::ios::app) << R"({"allocations":)" << allocations << R"(,"allocated_bytes":)"
                                      << allocated_bytes << R"(,"recordings":)" << recordings << R"(,"commands":[)"
                                      << recorded[*info->pCommandBuffers].commands << "]}\n";
  }
  return BELOW(vkQueueSubmit)(queue, count, info, fence);
}
INTERCEPT(vkQueueSubmit, Submit);

// A hung GPU times out at once. Without a deadline, the program would never return.
VkResult Wait(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t nanoseconds) {
  const VkResult result = BELOW(vkWaitForFences)(device, count, fences, all, nanoseconds);
  if (!IsPast("hangs_after", submissions)) return result;
  if (nanoseconds == UINT64_MAX) std::abort();
  return VK_TIMEOUT;
}
INTERCEPT(vkWaitForFences, Wait);

}  // namespace
}  // namespace gemcut::test_layer
