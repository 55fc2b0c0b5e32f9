#include "runtime/platform/control_groups.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/file.h"

namespace gemcut {

std::string ReadSystemFile(const std::filesystem::path& path) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(path, 1 << 16).value_or("")));
}

int64_t NumberOrZero(const std::string& text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

// Each line is "number:controllers:path".
std::vector<std::filesystem::path> ControlGroups(const std::filesystem::path& root) {
  std::vector<std::filesystem::path> groups;
  const std::string memberships = ReadSystemFile(root / "proc/self/cgroup");
  for (const absl::string_view line : absl::StrSplit(memberships, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    groups.push_back(root / "sys/fs/cgroup" / fields[1]);
    for (const auto& name : std::filesystem::path(fields[2]).relative_path()) groups.push_back(groups.back() / name);
  }
  return groups;
}

}  // namespace gemcut
