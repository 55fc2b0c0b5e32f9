#include "runtime/devices/vulkan/pipelines.h"

#include <algorithm>
#include <cstring>

#include "runtime/devices/gpu/pipeline_files.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/shared_files.h"

namespace gemcut::vulkan {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostFileBytes = size_t{256} << 20;

// A file ends with the checksum of the rest, because drivers trust what they are given.
std::string ReadIntact(const fs::path& file) {
  std::string data = ReadFile(file, kMostFileBytes).value_or("");
  uint64_t checksum = 0;
  if (data.size() < sizeof checksum) return "";
  std::memcpy(&checksum, &data[data.size() - sizeof checksum], sizeof checksum);
  data.resize(data.size() - sizeof checksum);
  return Checksum(AsBytes(data)) == checksum ? data : "";
}

void Save(const fs::path& file, std::vector<std::byte> data) {
  const uint64_t checksum = Checksum(data);
  std::ranges::copy(std::as_bytes(std::span(&checksum, 1)), std::back_inserter(data));
  if (MakeFolder(file.parent_path()).ok() && WriteFile(file, data).ok()) RemoveOldPipelineFiles(file.parent_path());
}

}  // namespace

Pipelines::Pipelines(Device& device, Bytes code, const fs::path& folder)
    : device_(device), code_(code), cache_(device, vkDestroyPipelineCache) {
  if (folder.empty()) return;
  file_ = PipelineFile(folder, device.adapter().cache_id, code);
  const std::string data = ReadIntact(file_);
  loaded_bytes_ = data.size();
  const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = data.size(),
                                          .pInitialData = data.data()};
  if (vkCreatePipelineCache(device.handle(), &info, nullptr, cache_.address()) != VK_SUCCESS)
    *cache_.address() = VK_NULL_HANDLE;
}

Pipelines::~Pipelines() {
  size_t size = 0;
  if (cache_.get() == VK_NULL_HANDLE || device_.is_lost()) return;
  if (vkGetPipelineCacheData(device_.handle(), cache_.get(), &size, nullptr) != VK_SUCCESS || size == loaded_bytes_)
    return;
  std::vector<std::byte> data(size);
  if (vkGetPipelineCacheData(device_.handle(), cache_.get(), &size, data.data()) != VK_SUCCESS) return;
  data.resize(size);
  Save(file_, std::move(data));
}

absl::StatusOr<const Layouts*> Pipelines::LayoutsFor(uint32_t bindings) {
  Layouts& layouts = layouts_.try_emplace(bindings, device_).first->second;
  if (layouts.pipeline.get() != VK_NULL_HANDLE) return &layouts;
  std::vector<VkDescriptorSetLayoutBinding> buffers(bindings);
  for (uint32_t i = 0; i < bindings; ++i)
    buffers[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  const VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               .bindingCount = bindings,
                                               .pBindings = buffers.data()};
  RETURN_IF_ERROR(device_.Check(vkCreateDescriptorSetLayout(device_.handle(), &set, nullptr, layouts.set.address()),
                                "load a shader"));
  const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(LaunchConstants)};
  const VkPipelineLayoutCreateInfo pipeline = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1,
                                               .pSetLayouts = layouts.set.address(),
                                               .pushConstantRangeCount = 1,
                                               .pPushConstantRanges = &constants};
  RETURN_IF_ERROR(device_.Check(
      vkCreatePipelineLayout(device_.handle(), &pipeline, nullptr, layouts.pipeline.address()), "load a shader"));
  return &layouts;
}

absl::StatusOr<VkPipeline> Pipelines::Get(const schema::Shader& shader) {
  Owned<VkPipeline>& pipeline = pipelines_.try_emplace(shader.offset(), device_, vkDestroyPipeline).first->second;
  if (pipeline.get() != VK_NULL_HANDLE) return pipeline.get();
  RETURN_IF_ERROR(CheckInterrupt());
  ASSIGN_OR_RETURN(const Layouts* layouts, LayoutsFor(shader.bindings()->size()));
  const std::string action = Cat("compile the shader ", shader.name()->str());
  const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = shader.size(),
                                         .pCode = reinterpret_cast<const uint32_t*>(&code_[shader.offset()])};
  Owned<VkShaderModule> module(device_, vkDestroyShaderModule);
  RETURN_IF_ERROR(device_.Check(vkCreateShaderModule(device_.handle(), &code, nullptr, module.address()), action));

  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .module = module.get(),
                                                .pName = "main"},
                                      .layout = layouts->pipeline.get()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pinned = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = shader.subgroup_size() != 0 ? shader.subgroup_size() : device_.adapter().traits.subgroup};
  if (shader.subgroups()) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  if (shader.subgroups() && device_.adapter().can_pin_subgroups) Chain(info.stage, pinned);
  RETURN_IF_ERROR(device_.Check(
      vkCreateComputePipelines(device_.handle(), cache_.get(), 1, &info, nullptr, pipeline.address()), action));
  return pipeline.get();
}

}  // namespace gemcut::vulkan
