#include "runtime/platform/resources.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/file.h"
#include "runtime/platform/memory.h"

namespace gemcut {
namespace {

// Returns the text without the spaces around it, or "" if the file is missing.
std::string ReadSystemFile(const std::filesystem::path& path) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(path, 1 << 16).value_or("")));
}

// Returns 0 for text that is no number, such as "max".
int64_t NumberOrZero(const std::string& text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

// Lists the folders of this process's control groups, of either version, and of all above them. Any may have the lowest
// limit, and in a container some are missing, since ours is mounted as the top one.
std::vector<std::filesystem::path> ControlGroups(const std::filesystem::path& root) {
  std::vector<std::filesystem::path> groups;
  // Each line is "number:controllers:path".
  const std::string memberships = ReadSystemFile(root / "proc/self/cgroup");
  for (const absl::string_view line : absl::StrSplit(memberships, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    groups.push_back(root / "sys/fs/cgroup" / fields[1]);
    for (const auto& name : std::filesystem::path(fields[2]).relative_path()) groups.push_back(groups.back() / name);
  }
  return groups;
}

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

// Rounds down, since a thread that is throttled for the rest of a period holds up all the others.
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

int64_t ControlGroupMemory(const std::filesystem::path& root) {
  int64_t least = kNoMemoryLimit;
  for (const std::filesystem::path& group : ControlGroups(root)) {
    // Past memory.high, a group is throttled. The last is version 1's.
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const int64_t bytes = NumberOrZero(ReadSystemFile(group / name)); bytes > 0) least = std::min(least, bytes);
    }
  }
  return least;
}

int64_t AddressSpaceLeft() {
  std::vector<std::string> pages = absl::StrSplit(ReadSystemFile("/proc/self/statm"), ' ');
  pages.resize(6);
  int64_t least = kNoMemoryLimit;
  for (const auto& [resource, column] : {std::pair(RLIMIT_AS, 0), {RLIMIT_DATA, 5}}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= static_cast<rlim_t>(kNoMemoryLimit)) continue;
    least = std::min(least, static_cast<int64_t>(limit.rlim_cur) - NumberOrZero(pages[column]) * getpagesize());
  }
  return std::max<int64_t>(least, 0);
}

int64_t UsableMemory() { return std::min({PhysicalMemory(), ControlGroupMemory("/"), AddressSpaceLeft()}); }

}  // namespace gemcut
