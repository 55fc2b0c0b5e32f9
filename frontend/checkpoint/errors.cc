#include "frontend/checkpoint/errors.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runtime/platform/saved_text.h"

namespace gemcut {

namespace fs = std::filesystem;

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 100;
  return Cat("\"", absl::CHexEscape(std::string(text.substr(0, kShown))), text.size() > kShown ? "...\"" : "\"");
}

std::string FileNames(const std::vector<fs::path>& paths) {
  return absl::StrJoin(paths, ", ", [](std::string* out, const fs::path& path) { *out += path.filename().string(); });
}

absl::Status Damaged(const fs::path& path, std::string_view why) {
  return Invalid(path, " is damaged: ", why, "; download or convert it again");
}

absl::Status CutShort(const fs::path& path, uint64_t size, uint64_t needed) {
  return Invalid(path, " is cut short: it has ", size, " bytes but needs at least ", needed, "; download it again");
}

absl::Status OverLimit(const fs::path& path, std::string_view what, uint64_t count, uint64_t limit) {
  return Invalid(path, " declares ", count, " ", what, ", over the limit of ", limit,
                 "; it is probably damaged, so download it again");
}

absl::Status Missing(const fs::path& path) { return Invalid(path, " is missing; download it into that folder"); }

absl::Status UnmergedAdapter(const fs::path& path, std::string_view what) {
  return Invalid(path, " ", what, "; save the adapter by itself with PEFT's save_pretrained(), and name that folder, ",
                 "or merge it into its base with merge_and_unload()");
}

absl::Status AssistantAlone(std::string_view name, std::string_view family_title) {
  return Invalid(name, " is an assistant, which only guesses tokens for a ", family_title, " model; ",
                 "name that model, and give this one to --draft");
}

absl::Status Unsupported(const fs::path& path, std::string_view what, std::string_view remedy) {
  return Invalid(path, " uses ", what, ", which gemcut does not support; ", remedy);
}

absl::Status CheckNotPlaceholder(const fs::path& path, Bytes bytes) {
  if (bytes.empty()) return Invalid(path, " is empty; save or download it again");
  std::string start = absl::AsciiStrToLower(std::string(WithoutByteOrderMark(AsText(bytes)).substr(0, 256)));
  start.erase(0, start.find_first_not_of(" \t\r\n"));
  if (start.starts_with("version https://git-lfs")) {
    return Invalid(path, " is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository");
  }
  if (start.starts_with("<!doctype") || start.starts_with("<html") || start.starts_with("<?xml")) {
    return Invalid(path, " is a web page, not the file itself; download it again from its direct link");
  }
  return absl::OkStatus();
}

}  // namespace gemcut
