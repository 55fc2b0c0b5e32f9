// How much work one submission may hold, since a driver resets a GPU that takes too long over one.
#pragma once

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

struct TimedWork {
  int64_t work = 0;  // Multiply-adds.
  double seconds = 0;
};

// Starts at what the slowest GPU of its kind can do in time, and then follows the times that it is told. A software
// driver is never reset, so its budget stays as it is.
class SubmissionBudget {
 public:
  static constexpr double kTargetSeconds = 0.1;  // Windows allows two seconds.

  explicit SubmissionBudget(GpuTraits::Kind kind = GpuTraits::Kind::kSoftware);

  int64_t work() const { return work_; }

  // Takes the submissions that one list of commands was cut into, under this budget.
  void Note(std::span<const TimedWork> submissions);

 private:
  int64_t work_, least_, most_;
};

}  // namespace gemcut
