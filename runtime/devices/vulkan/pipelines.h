// A target's shaders as a driver has compiled them: each on its first use, and kept on disk for the next run.
#pragma once

#include <filesystem>
#include <map>

#include "runtime/devices/vulkan/device.h"

namespace gemcut::vulkan {

// Shared by all the shaders that have the same number of bindings.
struct Layouts {
  explicit Layouts(const Device& device)
      : set(device, vkDestroyDescriptorSetLayout), pipeline(device, vkDestroyPipelineLayout) {}
  Owned<VkDescriptorSetLayout> set;
  Owned<VkPipelineLayout> pipeline;
};

class Pipelines {
 public:
  // `folder` is empty to keep nothing. A file there that cannot be read or written only costs time.
  Pipelines(Device& device, Bytes code, const std::filesystem::path& folder);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  ~Pipelines();

  absl::StatusOr<const Layouts*> LayoutsFor(uint32_t bindings);
  absl::StatusOr<VkPipeline> Get(const schema::Shader& shader);

 private:
  Device& device_;
  Bytes code_;
  std::filesystem::path file_;
  size_t loaded_bytes_ = 0;
  Owned<VkPipelineCache> cache_;
  std::map<uint32_t, Layouts> layouts_;
  std::map<uint64_t, Owned<VkPipeline>> pipelines_;  // By the offset of their code.
};

}  // namespace gemcut::vulkan
