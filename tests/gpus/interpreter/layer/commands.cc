// Intercepts shaders and commands, and interprets them on submission. The driver still handles memory, descriptors and
// fences.
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>

#include "tests/gpus/interpreter/layer/described.h"
#include "tests/gpus/layer/layer.h"

namespace gemcut::test_layer {
namespace {

constexpr int kFaultStatus = 98;

// ---- Memory, which stays mapped.

std::map<VkDeviceMemory, std::byte*> mappings;
std::map<VkBuffer, std::byte*> buffers;
std::map<VkDescriptorSet, std::vector<std::span<std::byte>>> descriptor_sets;

VkResult Map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize /*size*/, VkMemoryMapFlags flags,
             void** address) {
  if (!mappings.contains(memory)) {
    const VkResult result = BELOW(vkMapMemory)(device, memory, 0, VK_WHOLE_SIZE, flags, address);
    if (result != VK_SUCCESS) return result;
    mappings[memory] = static_cast<std::byte*>(*address);
  }
  *address = mappings[memory] + offset;
  return VK_SUCCESS;
}
INTERCEPT(vkMapMemory, Map);

void Unmap(VkDevice /*device*/, VkDeviceMemory /*memory*/) {}
INTERCEPT(vkUnmapMemory, Unmap);

void Free(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  mappings.erase(memory);
  BELOW(vkFreeMemory)(device, memory, allocator);
}
INTERCEPT(vkFreeMemory, Free);

VkResult BindMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
  const VkResult result = Map(device, memory, offset, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&buffers[buffer]));
  return result == VK_SUCCESS ? BELOW(vkBindBufferMemory)(device, buffer, memory, offset) : result;
}
INTERCEPT(vkBindBufferMemory, BindMemory);

void UpdateSets(VkDevice /*device*/, uint32_t count, const VkWriteDescriptorSet* writes, uint32_t /*copy_count*/,
                const VkCopyDescriptorSet* /*copies*/) {
  for (const VkWriteDescriptorSet& write : std::span(writes, count)) {
    auto& bindings = descriptor_sets[write.dstSet];
    bindings.resize(std::max<size_t>(bindings.size(), write.dstBinding + 1));
    bindings[write.dstBinding] = {buffers.at(write.pBufferInfo->buffer) + write.pBufferInfo->offset,
                                  write.pBufferInfo->range};
  }
}
INTERCEPT(vkUpdateDescriptorSets, UpdateSets);

// ---- Shaders. Their handles are the addresses of these.

using Words = std::vector<uint32_t>;

struct Pipeline {
  Words code;
  std::shared_ptr<const interpreter::Program> program;
};

// A fault ends the process, so that no fallback can hide it.
void StopOnFault(const Words& code, const std::function<void()>& work) {
  try {
    work();
  } catch (const interpreter::Fault& fault) {
    const std::string_view bytes(reinterpret_cast<const char*>(code.data()), code.size() * sizeof code[0]);
    const std::filesystem::path file =
        std::filesystem::temp_directory_path() /
        ("gemcut-fault-" + std::to_string(std::hash<std::string_view>()(bytes)) + ".spv");
    std::ofstream(file, std::ios::binary) << bytes;
    std::cerr << "interpreter: " << fault.what() << "\nsee: spirv-dis --raw-id --offsets " << file.string() << "\n";
    std::_Exit(kFaultStatus);
  }
}

VkResult CreateModule(VkDevice /*device*/, const VkShaderModuleCreateInfo* info,
                      const VkAllocationCallbacks* /*allocator*/, VkShaderModule* made) {
  const std::span code(info->pCode, info->codeSize / sizeof(uint32_t));
  *made = reinterpret_cast<VkShaderModule>(new Words(code.begin(), code.end()));
  return VK_SUCCESS;
}
INTERCEPT(vkCreateShaderModule, CreateModule);

void DestroyModule(VkDevice /*device*/, VkShaderModule module, const VkAllocationCallbacks* /*allocator*/) {
  delete reinterpret_cast<Words*>(module);
}
INTERCEPT(vkDestroyShaderModule, DestroyModule);

VkResult CreatePipelines(VkDevice /*device*/, VkPipelineCache /*cache*/, uint32_t count,
                         const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* /*allocator*/,
                         VkPipeline* made) {
  for (const VkComputePipelineCreateInfo& info : std::span(infos, count)) {
    interpreter::Gpu gpu = DescribedGpu();
    if (const auto* pinned = Find<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
            const_cast<void*>(info.stage.pNext),
            VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO)) {
      gpu.subgroup_size = pinned->requiredSubgroupSize;
    }
    auto* pipeline = new Pipeline{.code = *reinterpret_cast<Words*>(info.stage.module)};
    StopOnFault(pipeline->code, [&] { pipeline->program = interpreter::Decode(pipeline->code, gpu); });
    *made++ = reinterpret_cast<VkPipeline>(pipeline);
  }
  return VK_SUCCESS;
}
INTERCEPT(vkCreateComputePipelines, CreatePipelines);

void DestroyPipeline(VkDevice /*device*/, VkPipeline pipeline, const VkAllocationCallbacks* /*allocator*/) {
  delete reinterpret_cast<Pipeline*>(pipeline);
}
INTERCEPT(vkDestroyPipeline, DestroyPipeline);

// ---- Commands.

struct Recording {
  const Pipeline* pipeline = nullptr;
  VkDescriptorSet set = VK_NULL_HANDLE;
  std::vector<std::byte> push_constants;
  std::vector<std::function<void()>> commands;
};

std::map<VkCommandBuffer, Recording> recordings;
std::map<VkQueryPool, std::map<uint32_t, uint64_t>> timestamps;

VkResult Begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  recordings[commands] = {};
  return BELOW(vkBeginCommandBuffer)(commands, info);
}
INTERCEPT(vkBeginCommandBuffer, Begin);

void BindPipeline(VkCommandBuffer commands, VkPipelineBindPoint /*point*/, VkPipeline pipeline) {
  recordings[commands].pipeline = reinterpret_cast<Pipeline*>(pipeline);
}
INTERCEPT(vkCmdBindPipeline, BindPipeline);

void BindSets(VkCommandBuffer commands, VkPipelineBindPoint /*point*/, VkPipelineLayout /*layout*/, uint32_t /*first*/,
              uint32_t /*count*/, const VkDescriptorSet* sets, uint32_t /*offset_count*/, const uint32_t* /*offsets*/) {
  recordings[commands].set = *sets;
}
INTERCEPT(vkCmdBindDescriptorSets, BindSets);

void PushConstants(VkCommandBuffer commands, VkPipelineLayout /*layout*/, VkShaderStageFlags /*stages*/,
                   uint32_t offset, uint32_t size, const void* values) {
  std::vector<std::byte>& constants = recordings[commands].push_constants;
  constants.resize(std::max<size_t>(constants.size(), offset + size));
  std::memcpy(&constants[offset], values, size);
}
INTERCEPT(vkCmdPushConstants, PushConstants);

void Dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  Recording& recording = recordings[commands];
  recording.commands.emplace_back(
      [=, pipeline = recording.pipeline, set = recording.set, constants = recording.push_constants]() mutable {
        StopOnFault(pipeline->code,
                    [&] { interpreter::Run(*pipeline->program, {{x, y, z}, descriptor_sets[set], constants}); });
      });
}
INTERCEPT(vkCmdDispatch, Dispatch);

void Copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy* regions) {
  for (const VkBufferCopy& region : std::span(regions, count)) {
    recordings[commands].commands.emplace_back(
        [=] { std::memcpy(buffers.at(to) + region.dstOffset, buffers.at(from) + region.srcOffset, region.size); });
  }
}
INTERCEPT(vkCmdCopyBuffer, Copy);

void WriteTimestamp(VkCommandBuffer commands, VkPipelineStageFlagBits /*stage*/, VkQueryPool pool, uint32_t query) {
  recordings[commands].commands.emplace_back([=] {
    timestamps[pool][query] = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  });
}
INTERCEPT(vkCmdWriteTimestamp, WriteTimestamp);

VkResult ReadTimestamps(VkDevice /*device*/, VkQueryPool pool, uint32_t first, uint32_t count, size_t /*size*/,
                        void* results, VkDeviceSize stride, VkQueryResultFlags /*flags*/) {
  for (uint32_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(results) + i * stride, &timestamps[pool][first + i], sizeof(uint64_t));
  }
  return VK_SUCCESS;
}
INTERCEPT(vkGetQueryPoolResults, ReadTimestamps);

VkResult Submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  for (const VkSubmitInfo& info : std::span(infos, count)) {
    for (VkCommandBuffer buffer : std::span(info.pCommandBuffers, info.commandBufferCount)) {
      for (const std::function<void()>& command : recordings[buffer].commands) command();
    }
  }
  return BELOW(vkQueueSubmit)(queue, count, infos, fence);
}
INTERCEPT(vkQueueSubmit, Submit);

}  // namespace
}  // namespace gemcut::test_layer
