#include "runtime/platform/cores.h"

#include <algorithm>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/file.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kNoLimit = std::numeric_limits<int>::max();

// Empty for a file that is missing.
std::string Read(const fs::path& path) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(path, 1 << 16).value_or("")));
}

// 0 for text that is no number, such as "max".
int64_t Number(const std::string& text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

// `list` is such as "0-3,8".
bool IsListed(int cpu, const std::string& list) {
  for (const absl::string_view range : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    const std::vector<std::string> ends = absl::StrSplit(range, '-');
    if (Number(ends.front()) <= cpu && cpu <= Number(ends.back())) return true;
  }
  return false;
}

// Intel lists its efficiency cores. On Arm each core has a capacity, and a little one has under half of the highest.
int64_t CountPerformanceCores(std::span<const int> allowed, const fs::path& root) {
  const std::string efficient = Read(root / "sys/devices/cpu_atom/cpus");
  const auto about = [&](int cpu, const char* file) {
    return Read(root / Cat("sys/devices/system/cpu/cpu", cpu) / file);
  };
  std::vector<int64_t> capacities;
  capacities.reserve(allowed.size());
  for (const int cpu : allowed) {
    capacities.push_back(IsListed(cpu, efficient) ? 0 : std::max<int64_t>(1, Number(about(cpu, "cpu_capacity"))));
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
  std::vector<std::string> words = absl::StrSplit(Read(group / "cpu.max"), ' ');
  if (words.size() != 2) words = {Read(group / "cpu.cfs_quota_us"), Read(group / "cpu.cfs_period_us")};  // Version 1.
  return Number(words[0]) > 0 && Number(words[1]) > 0 ? Number(words[0]) / Number(words[1]) : kNoLimit;
}

// Each line is "number:controllers:path". Any group above ours may have the lowest quota, and in a container ours may
// be mounted as the top one.
int64_t CoresInControlGroups(const fs::path& root) {
  int64_t cores = kNoLimit;
  const std::string memberships = Read(root / "proc/self/cgroup");
  for (const absl::string_view line : absl::StrSplit(memberships, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    cores = std::min(cores, CoresInQuota(group));
    for (const fs::path& name : fs::path(fields[2]).relative_path())
      cores = std::min(cores, CoresInQuota(group /= name));
  }
  return cores;
}

}  // namespace

int CountUsableCores(std::span<const int> allowed, const fs::path& root) {
  return std::max<int>(1, std::min(CountPerformanceCores(allowed, root), CoresInControlGroups(root)));
}

}  // namespace gemcut
