#include "tools/cache/key.h"

#include <xxhash.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "frontend/gguf/parts.h"
#include "runtime/platform/file.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNameDigits = 12;
constexpr size_t kTitleLength = 60;

std::string TitleOf(const fs::path& place) {
  std::string title = (place.extension() == ".gguf" ? place.stem() : place.filename()).string();
  if (const auto split = SplitName::Parse(place.filename().string())) title = split->stem;
  if (place.parent_path().filename() == "snapshots") {  // models--OWNER--REPO/snapshots/COMMIT
    const std::string repository = place.parent_path().parent_path().filename().string();
    if (repository.starts_with("models--")) title = repository.substr(repository.rfind("--") + 2);
  }
  std::ranges::replace_if(title, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  if (title.empty() || title.front() == '-') title.insert(0, "_");  // Or it would read as a flag.
  return title.substr(0, kTitleLength);
}

// Sixteen hexadecimal digits.
std::string Digest(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += Cat(part.size(), ":", part);
  return Cat(absl::Hex(XXH3_64bits(text.data(), text.size()), absl::kZeroPad16));
}

}  // namespace

absl::StatusOr<fs::path> PlaceOf(const fs::path& checkpoint) {
  std::error_code error;
  fs::path whole = fs::canonical(checkpoint, error);
  if (!error && fs::is_directory(whole, error)) return whole;
  // Only the folder is resolved: in Hugging Face's cache each part links to a blob that has no siblings.
  const fs::path folder = error ? fs::path() : fs::canonical("." / checkpoint.parent_path(), error);
  if (error) return FileError("open", checkpoint, error.value());
  const auto split = SplitName::Parse(checkpoint.filename().string());
  return folder / (split ? fs::path(split->Part(1)) : checkpoint.filename());
}

absl::StatusOr<std::string> EntryName(const CompileRequest& request) {
  ASSIGN_OR_RETURN(const fs::path place, PlaceOf(request.checkpoint));
  std::vector<std::string> identity = request.flags;
  identity.push_back(place.string());
  return Cat(TitleOf(place), "-", Digest(identity).substr(0, kNameDigits));
}

bool IsEntryName(std::string_view name) {
  const size_t dash = name.find_last_not_of("0123456789abcdef");
  return dash != std::string_view::npos && name[dash] == '-' && name.size() - dash - 1 == kNameDigits;
}

}  // namespace gemcut
