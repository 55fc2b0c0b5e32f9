#include "frontend/checkpoint/checkpoint.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "frontend/checkpoint/formats.h"
#include "frontend/checkpoint/gguf_parts.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

std::string Extension(const fs::path& path) { return absl::AsciiStrToLower(path.extension().string()); }

// One file of each GGUF model in a folder, by the model's name. Projectors, drafters and macOS's "._" files are none.
absl::StatusOr<std::map<std::string, fs::path>> FindGgufModels(const fs::path& folder) {
  std::map<std::string, fs::path> models;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = GgufModelName(entry->path());
    const bool is_other = name.starts_with('.') || name.starts_with("mmproj") || name.starts_with("mtp-");
    if (Extension(entry->path()) != ".gguf" || is_other) continue;
    fs::path& first = models.emplace(name, entry->path()).first->second;
    first = std::min(first, entry->path());
  }
  if (error) return FileError("list", folder, error.value());
  return models;
}

absl::StatusOr<Checkpoint> OpenFolder(const fs::path& folder) {
  if (HasSafetensors(folder)) return OpenHfFolder(folder);
  ASSIGN_OR_RETURN(const auto models, FindGgufModels(folder));
  if (models.empty()) return OpenHfFolder(folder);  // Which says what is missing.
  if (models.size() == 1) return OpenGgufCheckpoint(models.begin()->second);
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const auto& [name, path] : models) names.push_back(path.filename());
  return Invalid(folder, " holds several GGUF models; name one of ", absl::StrJoin(names, ", "));
}

}  // namespace

int64_t StoredTensor::RowCount() const {
  int64_t rows = 1;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) rows *= shape[axis];
  return rows;
}

Bytes StoredTensor::Rows(int64_t first, int64_t count, std::vector<std::byte>& buffer) const {
  if (!assemble) return bytes.subspan(first * RowBytes(), count * RowBytes());
  buffer.resize(count * RowBytes());
  for (int64_t i = 0; i < count; ++i) assemble(first + i, buffer.data() + i * RowBytes());
  return buffer;
}

absl::StatusOr<Checkpoint> OpenCheckpoint(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return FileError("open", path, error.value());
  if (fs::is_directory(status)) return OpenFolder(path);
  if (Extension(path) == ".safetensors" || path.filename() == "config.json" ||
      path.filename() == "model.safetensors.index.json") {
    return OpenHfFolder(path.has_parent_path() ? path.parent_path() : ".");
  }
  return OpenGgufCheckpoint(path);  // Whatever it is called: its first bytes decide.
}

}  // namespace gemcut
