// gemcut devices: lists what can run a model here, and tests it.
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/built_in/files.h"
#include "runtime/built_in/self_test.h"
#include "runtime/devices/device_list.h"
#include "runtime/platform/cpu.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/system.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

std::string Entry(const std::string& id, const std::vector<std::string>& lines) {
  return Printable(absl::StrFormat("%-9s %s\n", id, absl::StrJoin(lines, "\n          ")));
}

std::string DescribeCpu() {
  std::vector<std::string> features;
  for (const char* feature : {"avx2", "avxvnni", "avx512bw", "avx512vnni", "dotprod", "i8mm"}) {
    if (HostHasFeature(feature)) features.emplace_back(feature);
  }
  return Entry("cpu", {Cat(HostArchitecture(), ", ", DefaultThreadCount(), " threads"),
                       Cat("memory: ", FormatBytes(PhysicalMemory())),
                       Cat("features: ", features.empty() ? "none that kernels use" : absl::StrJoin(features, ", "))});
}

std::string FeaturesOf(const GpuTraits& gpu) {
  std::vector<std::string> features;
  if (gpu.subgroup != 0) {
    features.push_back(Cat("subgroups of ", gpu.least_subgroup,
                           gpu.least_subgroup == gpu.most_subgroup ? "" : Cat(" to ", gpu.most_subgroup)));
  }
  if (gpu.integer_dot) features.emplace_back("integer dot products");
  for (const schema::MatrixShape& shape : gpu.matrices) {
    features.push_back(Cat(shape.m(), "x", shape.n(), "x", shape.k(), shape.integers() ? " int8" : "", " matrices"));
  }
  features.push_back(Cat(gpu.shared_bytes / 1024, " KiB of shared memory"));
  return absl::StrJoin(features, ", ");
}

std::string Describe(const GpuTraits& gpu) {
  if (!gpu.obstacle.empty()) return Entry(gpu.id(), {gpu.name, Cat("cannot be used: ", gpu.obstacle)});
  const char* kind = gpu.kind == GpuTraits::Kind::kDiscrete     ? "discrete"
                     : gpu.kind == GpuTraits::Kind::kIntegrated ? "integrated"
                                                                : "software, used only if asked for";
  return Entry(gpu.id(), {Cat(gpu.name, ", ", kind), Cat("driver: ", gpu.driver),
                          Cat("memory: ", FormatBytes(gpu.free_memory), " free of ", FormatBytes(gpu.memory),
                              ", at most ", FormatBytes(std::min(gpu.max_binding, gpu.max_allocation)), " in a buffer"),
                          Cat("features: ", FeaturesOf(gpu))});
}

// Self-tests a GPU, or the CPU if `gpu` is null, and adds its name to `failed` if it fails.
absl::Status Test(const GpuTraits* gpu, std::vector<std::string>& failed) {
  const SelfTest test = RunSelfTest(gpu);
  if (absl::IsCancelled(test.outcome)) return test.outcome;
  if (!test.outcome.ok()) failed.push_back(gpu == nullptr ? "cpu" : gpu->id());
  return Print(Entry("", absl::StrSplit(test.report, '\n', absl::SkipEmpty())));
}

}  // namespace

absl::Status Devices(const DevicesOptions& options) {
  std::vector<std::string> failed;
  if (options.self_test) {
    RETURN_IF_ERROR(built_in::CheckPresent());
    RETURN_IF_ERROR(Print(Entry("gemcut", {GEMCUT_VERSION})));
  }
  RETURN_IF_ERROR(Print(DescribeCpu()));
  if (options.self_test) RETURN_IF_ERROR(Test(nullptr, failed));
  const absl::StatusOr<std::vector<GpuTraits>> gpus = NativeGpuApi().list();
  if (!gpus.ok()) RETURN_IF_ERROR(Print(Entry(Cat(NativeGpuApi().name), {Cat("none: ", gpus.status().message())})));
  for (const GpuTraits& gpu : gpus.value_or(std::vector<GpuTraits>())) {
    RETURN_IF_ERROR(Print(Describe(gpu)));
    if (options.self_test && gpu.obstacle.empty()) RETURN_IF_ERROR(Test(&gpu, failed));
  }
  if (failed.empty()) return absl::OkStatus();
  return absl::InternalError(
      Cat(absl::StrJoin(failed, " and "), " failed the self-test; please report it, with all of this output"));
}

}  // namespace gemcut::cli
