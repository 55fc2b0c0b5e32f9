// Runs a target's kernels on this machine's threads, knowing nothing of models.
#pragma once

#include <memory>
#include <vector>

#include "runtime/artifact/artifact.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

inline constexpr int kMaxThreads = 1024;

// Refuses a count outside 1 to kMaxThreads.
absl::StatusOr<std::shared_ptr<ThreadPool>> StartThreads(int threads);

// The first of the artifact's targets for a device whose CPU kernels, if any, this processor can run. The error says
// what the processor lacks.
absl::StatusOr<const schema::Target*> ChooseCpuTarget(const Artifact& artifact, std::string_view device = "cpu");

// Not thread-safe.
class CpuDevice {
 public:
  static absl::StatusOr<std::unique_ptr<CpuDevice>> Load(const Artifact& artifact, const schema::Target& target,
                                                         std::shared_ptr<ThreadPool> pool);

  // Returns when every work item of the dispatch is done.
  void Run(const schema::Dispatch& dispatch, void* const* bindings, const StepSizes& step);

  // Maps weights that are about to be read whole.
  void Prefault(std::span<const Bytes> weights);

 private:
  explicit CpuDevice(std::shared_ptr<ThreadPool> pool) : pool_(std::move(pool)) {}

  std::shared_ptr<ThreadPool> pool_;
  std::unique_ptr<Pages> image_;
  std::vector<const std::byte*> kernels_;  // Each is a KernelFunction.
  std::unique_ptr<Pages> scratch_;
  int64_t scratch_per_thread_ = 0;
};

}  // namespace gemcut
