#include "runtime/platform/memory_limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "runtime/platform/control_groups.h"
#include "runtime/platform/memory.h"

namespace gemcut {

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
