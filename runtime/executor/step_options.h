// What an Executor is to hold, and where.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "runtime/artifact/adapter.h"
#include "runtime/devices/device_list.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

class Executor;

// Coding agents open with up to 20,000 tokens. A default context is one of these two wherever the weights leave room.
inline constexpr int64_t kAgentContext = 32768, kLeastAgentContext = 24576;

// Chooses the schedules of a GPU that has just been loaded, and returns whether it ran steps to do so.
// runtime/tuning/tuner.h has the implementations.
using GpuTuner = std::function<absl::StatusOr<bool>(Executor& executor)>;

// May refuse a GPU that would be chosen over a CPU with this many threads. Otherwise it gives the reason to prefer it,
// as words that follow its label.
using GpuVetter = std::function<absl::StatusOr<std::string>(const GpuTraits& gpu, int threads)>;

struct DeviceOptions {
  DeviceList list = {};                                       // Empty for the artifact's own, in its order.
  std::optional<int64_t> gpu_memory = {};                     // In place of what the driver says is free.
  std::function<void(const std::string& text)> notice = {};   // Optional: told of a choice that the user did not make.
  GpuVetter vet = {};                                         // Optional.
  GpuTuner tune = {};                                         // Optional. Without it, the default schedules run.
  std::function<void(int64_t percent)> tuning_progress = {};  // Optional. It is told 100 last.

  void Notify(const std::string& text) const {
    if (notice) notice(text);
  }
};

// A GPU's caches are allocated whole, so the fields from `least_context` to `pool_bytes` serve to keep them small.
struct StepOptions {
  std::shared_ptr<ThreadPool> pool;
  int64_t sequences;
  int64_t context_size;
  int64_t least_context = 0;  // How far the context may shrink if it does not fit. 0 if it may not.
  int64_t chunk = 0;          // The most rows of one sequence in a step, with a Trim after it. 0 for any number.
  int64_t longest_block = 0;  // The most rows that must run in one step, even past a chunk. Set from the artifact.
  int64_t most_tokens = 0;    // The most tokens in all the sequences at once. 0 for all their contexts.
  // Makes the sequences share a pool of pages, which the caller must not overdraw. 0 for a quarter of the memory.
  std::optional<int64_t> pool_bytes = {};
  DeviceOptions devices = {};
  std::shared_ptr<const Adapter> adapter = {};  // For slot 0, and so for every row that chooses no other.
  int64_t adapter_slots = 1;                    // How many of the artifact's may be used.

  int64_t memory = 0;  // What the defaults take the device to have, if that is less than it has. 0 for all.

  // Halves the context if it may, but skips no size that suits an agent.
  bool ShrinkContext() {
    if (least_context == 0 || context_size <= least_context) return false;
    int64_t next = std::max(context_size / 2, least_context);
    for (const int64_t size : {kAgentContext, kLeastAgentContext, kAgentContext / 2}) {
      if (context_size > size) next = std::max(next, size);
    }
    context_size = next;
    return true;
  }
};

}  // namespace gemcut
