#include "tools/cache/key.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "runtime/platform/file.h"
#include "tools/hub/split_name.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNameDigits = 12;
constexpr size_t kTitleLength = 60;

struct CheckpointFiles {
  fs::path place;  // The folder or the first part, spelled the same however it was named.
  std::vector<fs::path> files;
};

// Leaves out notes, logs and artifacts that users keep beside a model.
bool MayBeRead(const fs::path& file) {
  constexpr std::array kExtensions = {".json", ".safetensors", ".model", ".jinja"};
  return std::ranges::count(kExtensions, file.extension().native()) > 0 || file.filename() == "vocab.txt";
}

absl::StatusOr<CheckpointFiles> FilesOfFolder(const fs::path& folder) {
  std::error_code error;
  CheckpointFiles result{.place = fs::canonical(folder, error)};
  if (error) return FileError("open", folder, error.value());
  const bool is_encoder = fs::exists(result.place / "modules.json", error);
  for (fs::directory_iterator it(result.place, error), end; !error && it != end; it.increment(error)) {
    if (MayBeRead(it->path())) result.files.push_back(it->path());
    // An encoder keeps its pooling and its last linears in folders of their own.
    for (const char* name : {"config.json", "model.safetensors"}) {
      std::error_code ignored;
      if (is_encoder && fs::exists(it->path() / name, ignored)) result.files.push_back(it->path() / name);
    }
  }
  if (error) return FileError("read", folder, error.value());
  std::ranges::sort(result.files);
  return result;
}

absl::StatusOr<CheckpointFiles> FilesOfGguf(const fs::path& file) {
  RETURN_IF_ERROR(Fingerprint(file).status());
  // Only the folder is resolved: in Hugging Face's cache each part links to a blob that has no siblings.
  std::error_code error;
  const fs::path folder = fs::canonical(file.has_parent_path() ? file.parent_path() : ".", error);
  if (error) return FileError("open", file, error.value());
  std::vector<fs::path> parts;
  if (const auto split = SplitName::Parse(file.filename().native())) {
    for (int number = 1; number <= split->count; ++number) parts.push_back(folder / split->Part(number));
  } else {
    parts.push_back(folder / file.filename());
  }
  return CheckpointFiles{parts.front(), parts};
}

absl::StatusOr<CheckpointFiles> FilesOf(const fs::path& checkpoint) {
  std::error_code ignored;
  return fs::is_directory(checkpoint, ignored) ? FilesOfFolder(checkpoint) : FilesOfGguf(checkpoint);
}

std::string TitleOf(const fs::path& place) {
  std::string title = place.extension() == ".gguf" ? place.stem() : place.filename();
  if (const auto split = SplitName::Parse(place.filename().native())) title = split->stem;
  if (place.parent_path().filename() == "snapshots") {  // models--OWNER--REPO/snapshots/COMMIT
    const std::string repository = place.parent_path().parent_path().filename();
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

absl::StatusOr<std::string> Fingerprint(const fs::path& file) {
  std::error_code error;
  const fs::path target = fs::canonical(file, error);
  const fs::file_time_type time = error ? fs::file_time_type() : fs::last_write_time(target, error);
  if (error) return FileError("open", file, error.value());
  const uintmax_t size = fs::file_size(target, error);
  if (error) return Invalid(file, " is not a regular file; name a file on disk");
  return Cat(target, " ", size, " ", static_cast<int64_t>(time.time_since_epoch().count()));
}

absl::StatusOr<CacheKey> KeyOf(const CompileRequest& request) {
  ASSIGN_OR_RETURN(CheckpointFiles checkpoint, FilesOf(request.checkpoint));
  if (!request.assistant.empty()) {
    ASSIGN_OR_RETURN(const CheckpointFiles assistant, FilesOf(request.assistant));
    std::ranges::copy(assistant.files, std::back_inserter(checkpoint.files));
  }
  std::vector<std::string> identity = request.flags;
  identity.push_back(checkpoint.place);

  // A file that cannot be read is the compiler's to report, as it knows what the file is for.
  std::vector<std::string> state = {request.compiler};
  for (const fs::path& file : checkpoint.files) {
    state.push_back(Cat(file.filename(), " ", Fingerprint(file).value_or("")));
  }
  return CacheKey{Cat(TitleOf(checkpoint.place), "-", Digest(identity).substr(0, kNameDigits)), Digest(state)};
}

bool IsEntryName(std::string_view name) {
  const size_t dash = name.find_last_not_of("0123456789abcdef");
  return dash != std::string_view::npos && name[dash] == '-' && name.size() - dash - 1 == kNameDigits;
}

}  // namespace gemcut
