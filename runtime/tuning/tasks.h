// What there is to tune in a target, in which steps, and in what order.
#pragma once

#include "absl/functional/function_ref.h"
#include "runtime/artifact/entry_points.h"
#include "runtime/tuning/schedules.h"

namespace gemcut {

// The depth at which attention is timed, besides a shallow one.
inline constexpr int64_t kTuningDepth = 4096;

struct TrialStep {
  const schema::EntryPoint* entry = nullptr;
  int64_t rows = 0, wanted = 0;
  int64_t depth = 0;  // Tokens before the rows.

  bool Is(EntryKind kind) const { return entry->kind() == kind; }
  bool operator==(const TrialStep&) const = default;
};

// One use of a kernel, in which its candidates are compared and timed.
struct Trial {
  TrialStep step;
  uint32_t dispatch = 0;  // The kernel's first in the entry point.
  double frequency = 0;   // How often such a step runs, per token of a reply.
};

// The choice of a schedule for one kernel and range of rows.
struct TuningTask {
  const schema::Kernel* kernel = nullptr;
  int64_t range = 0;
  std::vector<std::string> schedules;  // The default first.
  std::vector<Trial> trials;
};

// Lists a task for each kernel and range with several schedules, the most valuable first: the large parts of a token's
// step, of a step of the most rows, and of smaller steps, and then the small parts of each.
std::vector<TuningTask> ListTuningTasks(const schema::Target& target, const GpuTraits& gpu, const Reach& reach,
                                        absl::FunctionRef<bool(const TrialStep&)> fits);

// Returns the first cache that the dispatch binds, or null.
const schema::Binding* CacheOf(const schema::Dispatch& dispatch);

}  // namespace gemcut
