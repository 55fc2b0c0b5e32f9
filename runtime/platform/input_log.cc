#include "runtime/platform/input_log.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/file_stamp.h"
#include "runtime/platform/paths.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

thread_local InputLog* current_log = nullptr;

// The last part of `pattern` may have wildcards.
std::vector<fs::path> EntriesLike(const fs::path& pattern) {
  const std::string wanted = pattern.filename().string();
  std::vector<fs::path> entries = EntriesOf(pattern.parent_path());
  std::erase_if(entries, [&](const fs::path& entry) {
    const std::string name = entry.filename().string();
    return (name.starts_with('.') && !wanted.starts_with('.')) || !MatchesPattern(wanted, name);
  });
  std::ranges::sort(entries);
  return entries;
}

std::string AnswerTo(InputLog::Question question, const fs::path& path) {
  if (question == InputLog::Question::kPresence) return HasEntry(path) ? "listed" : "absent";
  if (question == InputLog::Question::kContents) {
    const std::optional<FileStamp> stamp = FileStamp::Of(path);
    return stamp ? stamp->Text() : "absent";
  }
  std::string names;
  for (const fs::path& entry : EntriesLike(path)) names += Cat(absl::CEscape(entry.filename().string()), "/");
  return names;
}

}  // namespace

InputLog::InputLog() : outer_(std::exchange(current_log, this)) {}

InputLog::~InputLog() { current_log = outer_; }

void InputLog::Note(Question question, const fs::path& path) {
  if (current_log == nullptr) return;
  std::error_code ignored;
  const auto [entry, is_new] = current_log->answers_.try_emplace({question, fs::absolute(path, ignored)});
  if (is_new) entry->second = AnswerTo(question, path);
}

std::string InputLog::Text() const {
  std::string text;
  for (const auto& [asked, answer] : answers_) {
    text += static_cast<char>(asked.first);
    text += Cat("\t", absl::CEscape(asked.second.string()), "\t", answer, "\n");
  }
  return text;
}

std::optional<fs::path> InputLog::FirstChange(std::string_view text) {
  const std::string lines(text);
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> parts = absl::StrSplit(line, '\t');
    std::string path;
    const bool is_sound = parts.size() == 3 && absl::CUnescape(parts[1], &path);
    if (!is_sound || AnswerTo(static_cast<Question>(line.front()), path) != parts[2]) return path;
  }
  return std::nullopt;
}

bool IsListed(const fs::path& path) {
  InputLog::Note(InputLog::Question::kPresence, path);
  return HasEntry(path);
}

std::vector<fs::path> Glob(const fs::path& folder, const std::string& pattern) {
  InputLog::Note(InputLog::Question::kMatches, folder / pattern);
  return EntriesLike(folder / pattern);
}

}  // namespace gemcut
