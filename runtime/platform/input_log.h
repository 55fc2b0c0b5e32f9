// Records what a piece of work learns from the file system, so that its result can be kept until that changes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// While it lives, it records this thread's calls of MappedFile::Open, ReadFile, IsListed and Glob, whether or not they
// find anything. Readers of checkpoints use those four alone.
class InputLog {
 public:
  enum class Question : char { kContents = 'c', kPresence = 'p', kMatches = 'm' };

  InputLog();
  InputLog(const InputLog&) = delete;
  InputLog& operator=(const InputLog&) = delete;
  ~InputLog();

  // Call it before the file is read, so that a change in between counts as a change.
  static void Note(Question question, const std::filesystem::path& path);

  // ASCII, whatever the files are called.
  std::string Text() const;

  // The first path in a Text() that would now give another answer, or nothing.
  static std::optional<std::filesystem::path> FirstChange(std::string_view text);

 private:
  InputLog* outer_;
  std::map<std::pair<Question, std::filesystem::path>, std::string> answers_;
};

// True of a broken link too, so that reading it reports the broken download.
bool IsListed(const std::filesystem::path& path);

// The entries of `folder` whose names match a shell's pattern, sorted. Only a dot matches a leading dot.
std::vector<std::filesystem::path> Glob(const std::filesystem::path& folder, const std::string& pattern);

}  // namespace gemcut
