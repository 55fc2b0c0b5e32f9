#include "runtime/devices/metal/metal.h"

#include "runtime/devices/metal/api.h"
#include "runtime/devices/metal/submission.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/options.h"
#include "runtime/platform/sizes.h"

namespace gemcut::metal {
namespace {

constexpr int kSimdWidth = 32;
constexpr int kLeastSystem = 15;  // The first macOS with residency sets.

// `version` is as "Version 14.2 (Build 23C64)", in any language.
bool IsTooOld(const std::string& version) {
  const size_t number = version.find_first_of("0123456789");
  return number != std::string::npos && std::stoi(version.substr(number, 3)) < kLeastSystem;
}

GpuTraits TraitsOf(Id gpu, int number) {
  const Pool pool;
  const std::string version = Text(process::kSystemVersion(process::kCurrent(Class("NSProcessInfo"))));
  const auto working_set = static_cast<int64_t>(device::kWorkingSet(gpu));
  const auto largest = static_cast<int64_t>(device::kMaxBuffer(gpu));
  GpuTraits traits = {.api = "metal",
                      .number = number,
                      .name = Text(device::kName(gpu)),
                      .driver = Cat("macOS ", version),
                      .kind = GpuTraits::Kind::kIntegrated,
                      .memory = working_set,
                      .free_memory = std::max<int64_t>(working_set - static_cast<int64_t>(device::kAllocated(gpu)), 0),
                      .max_binding = largest,
                      .max_allocation = largest,
                      .max_bindings = kMetalConstantsIndex,
                      .max_threads = 1024,
                      .shared_bytes = static_cast<int64_t>(device::kMaxShared(gpu)),
                      .max_workgroups = 65535,
                      .has_clock = true,
                      .maps_files = true,
                      .least_subgroup = kSimdWidth,
                      .most_subgroup = kSimdWidth,
                      .subgroup = kSimdWidth};
  if (device::kSupportsFamily(gpu, kGPUFamilyApple7)) traits.matrices = {{8, 8, 8, /*_integers=*/false}};
  if (!device::kSupportsFamily(gpu, kGPUFamilyApple6) && !device::kSupportsFamily(gpu, kGPUFamilyMac2))
    traits.obstacle = "its SIMD-groups cannot shuffle";
  if (!device::kHasUnifiedMemory(gpu)) traits.obstacle = "it is not Apple silicon";
  if (IsTooOld(version)) traits.obstacle = Cat("gemcut needs macOS ", kLeastSystem, " or later");
  return traits;
}

std::vector<Owned> AllDevices() {
  const Pool pool;
  const Owned all(CopyAllDevices());
  std::vector<Owned> gpus(all.get() == nullptr ? 0 : array::kCount(all.get()));
  for (size_t i = 0; i < gpus.size(); ++i) gpus[i] = Owned(object::kRetain(array::kAt(all.get(), i)));
  return gpus;
}

// Gives null in a virtual machine, whose GPU is of the family Apple5 and has no residency sets.
absl::StatusOr<std::unique_ptr<Residency>> StartResidency(Id gpu, const std::string& label) {
  if (!device::kSupportsFamily(gpu, kGPUFamilyApple6)) return nullptr;
  Id error = nullptr;
  Owned set(device::kNewResidencySet(gpu, New("MTLResidencySetDescriptor").get(), &error));
  if (set.get() != nullptr) return std::make_unique<Residency>(std::move(set));
  return absl::UnavailableError(
      Cat(label, " cannot keep buffers resident: ", Description(error), "; run again, or ", UseCpuRemedy()));
}

class MetalGpu : public Gpu {
 public:
  MetalGpu(Owned gpu, Queue queue, const GpuTraits& traits, Bytes shader_code,
           const std::filesystem::path& pipeline_folder)
      : gpu_(std::move(gpu)), queue_(std::move(queue)), pipelines_(gpu_.get(), traits, shader_code, pipeline_folder) {}

  absl::StatusOr<std::unique_ptr<GpuBuffer>> Allocate(int64_t bytes, GpuBuffer::Place /*place*/) override {
    const Pool pool;
    return Adopt(device::kNewBuffer(gpu_.get(), bytes, kResourceStorageModeShared), "allocate ", bytes);
  }

  absl::StatusOr<std::unique_ptr<GpuBuffer>> Wrap(Bytes mapped) override {
    const Pool pool;
    return Adopt(device::kNewBufferOver(gpu_.get(), mapped.data(), mapped.size(), kResourceStorageModeShared, nullptr),
                 "map ", std::ssize(mapped));
  }

  absl::StatusOr<std::unique_ptr<GpuSubmission>> Record(std::span<const GpuCommand> commands) override {
    return Submission::Record(queue_, pipelines_, commands);
  }

 private:
  absl::StatusOr<std::unique_ptr<GpuBuffer>> Adopt(Id made, std::string_view action, int64_t bytes) const {
    if (made != nullptr) return std::make_unique<Buffer>(Owned(made), queue_.residency.get());
    return absl::ResourceExhaustedError(
        Cat(queue_.label, " had too little memory to ", action, FormatBytes(bytes), "; ", GpuMemoryRemedy()));
  }

  Owned gpu_;
  Queue queue_;
  Pipelines pipelines_;
};

}  // namespace

absl::StatusOr<std::vector<GpuTraits>> ListGpus() {
  if (!LoadMetal()) return absl::NotFoundError("there is no Metal, which only macOS has");
  if (!Environment({"GEMCUT_NO_METAL"}).empty()) return absl::NotFoundError("$GEMCUT_NO_METAL hides Metal's GPUs");
  std::vector<GpuTraits> gpus;
  for (const Owned& gpu : AllDevices()) gpus.push_back(TraitsOf(gpu.get(), static_cast<int>(gpus.size())));
  if (gpus.empty()) return absl::NotFoundError("Metal has no GPU");
  return gpus;
}

absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int number, Bytes shader_code,
                                             const std::filesystem::path& pipeline_folder) {
  std::vector<Owned> gpus = AllDevices();
  if (number >= std::ssize(gpus)) return absl::UnavailableError(Cat("metal:", number, " has gone; run again"));
  const Pool pool;
  const GpuTraits traits = TraitsOf(gpus[number].get(), number);
  Queue queue = {.handle = Owned(device::kNewQueue(gpus[number].get())), .label = traits.label()};
  if (queue.handle.get() == nullptr)
    return absl::UnavailableError(Cat(traits.label(), " failed to start; run again, or ", UseCpuRemedy()));
  ASSIGN_OR_RETURN(queue.residency, StartResidency(gpus[number].get(), queue.label));
  return std::make_unique<MetalGpu>(std::move(gpus[number]), std::move(queue), traits, shader_code, pipeline_folder);
}

}  // namespace gemcut::metal
