// The schedule that was chosen for each kernel and range of rows.
#pragma once

#include <map>

#include "runtime/devices/gpu/variant_choice.h"

namespace gemcut {

// A range of rows is named by its variants' max_rows. All the batch-invariant variants are one range, so that a row's
// results are identical in any of their steps.
inline constexpr int64_t kInvariantRange = -1;
inline int64_t RangeOf(const schema::Variant& variant) {
  return variant.batch_invariant() ? kInvariantRange : static_cast<int64_t>(variant.max_rows());
}

// The rows of a step that stands for all those past a kernel's last bound.
inline constexpr int64_t kManyRows = 512;

// Returns, in ascending order: 1, each bound of the kernel's variants, and kManyRows.
std::vector<int64_t> RowsToTry(const schema::Kernel& kernel);

// Lists the schedules that the GPU can run in every step of the range, the default first.
std::vector<std::string> SchedulesOf(const schema::Kernel& kernel, int64_t range, const schema::Target& target,
                                     const GpuTraits& gpu);

// The largest steps that a loaded model has room to try.
struct Reach {
  int64_t rows = 0, context = 0;

  bool IsWellPast(const Reach& other) const { return rows >= 2 * other.rows || context >= 4 * other.context; }
};

struct Schedules {
  std::map<std::pair<std::string, int64_t>, std::string> chosen;  // By a kernel's name, and a range.
  Reach reach;                                                    // When they were chosen.

  // Returns the chosen candidate, or the default if none was chosen.
  const schema::Variant* Pick(const schema::Kernel& kernel, std::span<const schema::Variant* const> candidates) const;
  ScheduleChoice AsChoice() const { return std::bind_front(&Schedules::Pick, *this); }
};

// Reads the schedules stored for this GPU, driver and shader code. A damaged file gives none.
Schedules ReadSchedules(const schema::Target& target, const GpuTraits& gpu);
absl::Status StoreSchedules(const Schedules& schedules, const schema::Target& target, const GpuTraits& gpu);

}  // namespace gemcut
