#include "runtime/platform/cores.h"

#include <algorithm>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "runtime/platform/control_groups.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kNoLimit = std::numeric_limits<int>::max();

// `list` is such as "0-3,8".
bool IsListed(int cpu, const std::string& list) {
  for (const absl::string_view range : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    const std::vector<std::string> ends = absl::StrSplit(range, '-');
    if (NumberOrZero(ends.front()) <= cpu && cpu <= NumberOrZero(ends.back())) return true;
  }
  return false;
}

// Intel lists its efficiency cores. On Arm each core has a capacity, and a little one has under half of the highest.
int64_t CountPerformanceCores(std::span<const int> allowed, const fs::path& root) {
  const std::string efficient = ReadSystemFile(root / "sys/devices/cpu_atom/cpus");
  const auto about = [&](int cpu, const char* file) {
    return ReadSystemFile(root / Cat("sys/devices/system/cpu/cpu", cpu) / file);
  };
  std::vector<int64_t> capacities;
  capacities.reserve(allowed.size());
  for (const int cpu : allowed) {
    capacities.push_back(IsListed(cpu, efficient) ? 0 : std::max<int64_t>(1, NumberOrZero(about(cpu, "cpu_capacity"))));
  }
  std::set<std::string> cores;  // The hardware threads of one core list the same siblings.
  for (size_t i = 0; i < allowed.size(); ++i) {
    if (2 * capacities[i] < std::ranges::max(capacities)) continue;
    const std::string siblings = about(allowed[i], "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? Cat(allowed[i]) : siblings);
  }
  return std::ssize(cores);
}

// Rounded down: a thread that is held back for the rest of a period holds up all the others.
int64_t CoresInQuota(const fs::path& group) {
  std::vector<std::string> words = absl::StrSplit(ReadSystemFile(group / "cpu.max"), ' ');
  if (words.size() != 2)
    words = {ReadSystemFile(group / "cpu.cfs_quota_us"), ReadSystemFile(group / "cpu.cfs_period_us")};  // Version 1.
  return NumberOrZero(words[0]) > 0 && NumberOrZero(words[1]) > 0 ? NumberOrZero(words[0]) / NumberOrZero(words[1])
                                                                  : kNoLimit;
}

}  // namespace

int CountUsableCores(std::span<const int> allowed, const fs::path& root) {
  int64_t cores = CountPerformanceCores(allowed, root);
  for (const fs::path& group : ControlGroups(root)) cores = std::min(cores, CoresInQuota(group));
  return std::max<int>(1, cores);
}

}  // namespace gemcut
