#include <fnmatch.h>

#include <sys/stat.h>
#include <unistd.h>

#include "runtime/platform/file.h"
#include "runtime/platform/paths.h"

namespace gemcut {

namespace fs = std::filesystem;

bool Exists(const fs::path& path, std::error_code& error) { return fs::exists(path, error); }

bool IsRegularFile(const fs::path& path, std::error_code& error) {
  return fs::exists(path, error) && fs::is_regular_file(path, error);
}

fs::path Canonical(const fs::path& path, std::error_code& error) { return fs::canonical(path, error); }

void CreateFolders(const fs::path& folder, std::error_code& error) { fs::create_directories(folder, error); }

absl::Status MakePrivateFolder(const std::filesystem::path& folder) {
  struct stat info = {};
  if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || lstat(folder.c_str(), &info) != 0)
    return FileError("create", folder, errno);
  if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid())
    return Invalid(folder, " is not a folder of this user's own; remove it, or choose another place");
  if ((info.st_mode & 0077) != 0 && chmod(folder.c_str(), 0700) != 0) return FileError("protect", folder, errno);
  return absl::OkStatus();
}

bool HasEntry(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool AreOneFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) entries.push_back(*it);
  return entries;
}

bool MatchesPattern(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace gemcut
