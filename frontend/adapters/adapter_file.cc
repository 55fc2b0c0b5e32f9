#include "frontend/adapters/adapter_file.h"

#include "frontend/checkpoint/errors.h"
#include "frontend/gguf/roles.h"
#include "frontend/huggingface/weight_files.h"
#include "runtime/artifact/adapter.h"
#include "runtime/platform/input_log.h"

namespace gemcut {

namespace fs = std::filesystem;

int64_t AdapterFile::rank() const {
  int64_t most = 0;
  for (const auto& [name, pair] : pairs) most = std::max(most, pair.rank());
  return most;
}

absl::Status UnsupportedInAdapter(const fs::path& path, std::string_view what) {
  return Unsupported(path, what,
                     "merge the adapter into its base with the tool that trained it, as by PEFT's merge_and_unload()");
}

absl::Status CheckPairs(const AdapterFile& file) {
  if (file.pairs.empty()) return Invalid(file.path, " holds no LoRA matrices; save the adapter again");
  for (const auto& [name, pair] : file.pairs) {
    const auto &a = pair.a.shape, &b = pair.b.shape;
    if (a.empty() || b.empty()) return Damaged(file.path, Cat(Quoted(name), " has only one of its two matrices"));
    if (a.size() != 2 || b.size() != 2) return UnsupportedInAdapter(file.path, Cat("LoRA on ", Quoted(name)));
    if (a[0] != b[1] || a[0] * a[1] * b[0] == 0)
      return Damaged(file.path, Cat("the two matrices of ", Quoted(name), " differ in rank, or are empty"));
    if (a[0] > kMostAdapterRank)
      return UnsupportedInAdapter(file.path, Cat("a rank of ", a[0], ", over the limit of ", kMostAdapterRank));
  }
  return absl::OkStatus();
}

std::optional<fs::path> PeftFolderOf(const fs::path& path) {
  const bool names_file = path.filename() == kPeftConfig || path.filename() == kPeftWeights;
  const fs::path folder = !names_file ? path : path.has_parent_path() ? path.parent_path() : ".";
  std::error_code ignored;
  return fs::exists(folder / kPeftConfig, ignored) ? std::optional(folder) : std::nullopt;
}

std::optional<fs::path> LoneAdapterFolderOf(const fs::path& path) {
  const std::optional<fs::path> folder = PeftFolderOf(path);
  if (!folder || HasSafetensors(*folder)) return std::nullopt;
  const auto is_model = [](const fs::path& file) {
    const auto gguf = GgufFile::Open(file);
    return gguf.ok() && RoleOf(**gguf) == GgufRole::kModel;
  };
  return std::ranges::any_of(Glob(*folder, "*.gguf"), is_model) ? std::nullopt : folder;
}

absl::StatusOr<AdapterFile> OpenAdapter(const fs::path& path) {
  if (const std::optional<fs::path> folder = PeftFolderOf(path)) return ReadPeftAdapter(*folder);
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  if (error) return FileError("open", path, error.value());
  if (!is_folder && path.extension() != ".safetensors") return ReadGgufAdapter(path);
  std::vector<fs::path> files = is_folder ? Glob(path, "*.gguf") : std::vector<fs::path>();
  std::erase_if(files, [](const fs::path& file) {
    const auto gguf = GgufFile::Open(file);
    return gguf.ok() && RoleOf(**gguf) != GgufRole::kAdapter;
  });
  if (files.size() == 1) return ReadGgufAdapter(files.front());
  if (files.size() > 1) return Invalid(path, " holds several adapters; name one of ", FileNames(files));
  return Invalid(path, " is no LoRA adapter; name a folder with ", kPeftConfig, " and ", kPeftWeights,
                 ", as PEFT saves them, or an adapter in GGUF");
}

}  // namespace gemcut
