#include "runtime/devices/gpu/submission_budget.h"

#include <algorithm>

namespace gemcut {
namespace {

constexpr double kMostGrowth = 8;  // The largest factor by which one timing raises the budget.

}  // namespace

SubmissionBudget::SubmissionBudget(GpuTraits::Kind kind) {
  work_ = least_ = most_ = int64_t{1} << 30;
  if (kind == GpuTraits::Kind::kSoftware) return;
  work_ *= kind == GpuTraits::Kind::kDiscrete ? 32 : 4;
  least_ = work_ / 16;  // A stall of the host looks like a slow GPU.
  most_ = work_ * 256;
}

// A new budget means recording again, so it stays while the longest time is within a factor of two of the target.
void SubmissionBudget::Note(std::span<const TimedWork> submissions) {
  const TimedWork longest = std::ranges::max(submissions, {}, &TimedWork::seconds);
  const bool is_too_long = longest.seconds > 2 * kTargetSeconds && longest.work > 0;
  const bool is_cut_needlessly = longest.seconds < kTargetSeconds / 2 && submissions.size() > 1;
  if (!is_too_long && !is_cut_needlessly) return;
  const double factor = kTargetSeconds / std::max(longest.seconds, kTargetSeconds / kMostGrowth);
  const int64_t proven = is_too_long ? std::min(longest.work, work_) : work_;
  work_ = std::clamp(static_cast<int64_t>(static_cast<double>(proven) * factor), least_, most_);
}

}  // namespace gemcut
