#include "runtime/devices/vulkan/vulkan.h"

#include <algorithm>

#include "runtime/devices/vulkan/buffer.h"
#include "runtime/devices/vulkan/submission.h"

namespace gemcut::vulkan {
namespace {

class VulkanGpu : public Gpu {
 public:
  VulkanGpu(std::unique_ptr<Device> device, Bytes shader_code, const std::filesystem::path& pipeline_folder)
      : device_(std::move(device)), pipelines_(*device_, shader_code, pipeline_folder) {}

  absl::StatusOr<std::unique_ptr<GpuBuffer>> Allocate(int64_t bytes, GpuBuffer::Place place) override {
    return Buffer::Allocate(*device_, bytes, place);
  }

  absl::StatusOr<std::unique_ptr<GpuSubmission>> Record(std::span<const GpuCommand> commands) override {
    return Submission::Record(*device_, pipelines_, commands);
  }

 private:
  std::unique_ptr<Device> device_;
  Pipelines pipelines_;
};

}  // namespace

absl::StatusOr<std::vector<GpuTraits>> ListGpus() {
  ASSIGN_OR_RETURN(const std::vector<Adapter> adapters, ListAdapters());
  std::vector<GpuTraits> gpus(adapters.size());
  std::ranges::transform(adapters, gpus.begin(), &Adapter::traits);
  return gpus;
}

absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int number, Bytes shader_code,
                                             const std::filesystem::path& pipeline_folder) {
  ASSIGN_OR_RETURN(const std::vector<Adapter> adapters, ListAdapters());
  if (number >= std::ssize(adapters)) return absl::UnavailableError(Cat("vulkan:", number, " has gone; run again"));
  ASSIGN_OR_RETURN(auto device, Device::Open(adapters[number]));
  return std::make_unique<VulkanGpu>(std::move(device), shader_code, pipeline_folder);
}

}  // namespace gemcut::vulkan
