#include "frontend/open/resolve.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/file_names.h"
#include "frontend/gguf/parts.h"
#include "frontend/gguf/roles.h"
#include "frontend/huggingface/weight_files.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

// One file of each GGUF model in a folder, by its role.
std::map<GgufRole, std::vector<fs::path>> FindGgufFiles(const fs::path& folder) {
  std::map<std::string, fs::path> first_parts;
  for (const fs::path& file : Glob(folder, "*.[gG][gG][uU][fF]")) first_parts.emplace(GgufModelName(file), file);
  std::map<GgufRole, std::vector<fs::path>> files;
  for (const auto& [name, file] : first_parts) {
    const auto gguf = GgufFile::Open(file);
    GgufRole role = gguf.ok() ? RoleOf(**gguf) : GgufRole::kModel;  // A damaged file may be the model.
    const bool is_named_as_other = absl::StrContains(name, "mmproj") || name.starts_with("mtp-");
    if (role == GgufRole::kModel && is_named_as_other) role = GgufRole::kOther;
    files[role].push_back(file);
  }
  return files;
}

// Returns an adapter in any format, or an empty path.
fs::path AdapterIn(const fs::path& folder) {
  if (fs::path named = NamedAdapterIn(folder); !named.empty()) return named;
  const InputLog apart;  // Keeps these files out of the cache key, so that a new one forces no compile.
  const std::vector<fs::path> adapters = FindGgufFiles(folder)[GgufRole::kAdapter];
  return adapters.empty() ? fs::path() : adapters.front();
}

absl::Status AdapterBeside(const fs::path& base, const fs::path& adapter) {
  return Invalid(adapter.parent_path(), " holds the LoRA adapter ", adapter.filename(), " beside its base; name ",
                 base.filename(), ", and give the adapter to --lora if it is to apply");
}

absl::StatusOr<fs::path> ResolveFolder(const fs::path& folder) {
  if (HasSafetensors(folder)) return folder;
  std::map<GgufRole, std::vector<fs::path>> files = FindGgufFiles(folder);
  if (files.empty()) return folder;  // Opening it says what is missing.
  const auto& [role, candidates] = *files.begin();
  if (candidates.size() > 1) return Invalid(folder, " holds several GGUF models; name one of ", FileNames(candidates));
  if (role != GgufRole::kModel) return candidates.front();
  const std::vector<fs::path>& adapters = files[GgufRole::kAdapter];
  const fs::path adapter = adapters.empty() ? NamedAdapterIn(folder) : adapters.front();
  if (!adapter.empty()) return AdapterBeside(candidates.front(), adapter);
  return candidates.front();
}

// Refuses a named weights file if the folder's model is read from other files. Mistral's consolidated files are
// allowed beside those of transformers, because they hold the same model.
absl::Status CheckIsAmongWeights(const fs::path& file, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> weights, FindWeights(folder));
  if (std::ranges::count(kAdapterFiles, file.filename().string()) > 0) return AdapterBeside(weights.front(), file);
  const bool is_twin = file.filename().string().starts_with("consolidated") && !IsMistralLayout(folder);
  if (is_twin || file.filename() == kMistralIndex) return absl::OkStatus();
  const bool is_read = file.filename() == kIndexFile ? weights.front().filename() != kSingleFile
                                                     : std::ranges::count(weights, folder / file.filename()) > 0;
  if (is_read) return absl::OkStatus();
  return Invalid(file, " is not what its folder's model is read from, which is ", weights.front().filename(),
                 "; name the folder for that model, or put these weights and the JSON files in a folder of their own");
}

fs::path FolderOf(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

bool NamesSafetensors(const fs::path& file) {
  return absl::EqualsIgnoreCase(file.extension().string(), ".safetensors") || file.filename() == kIndexFile ||
         file.filename() == kMistralIndex;
}

}  // namespace

absl::StatusOr<fs::path> ResolveCheckpoint(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return FileError("open", path, error.value());
  if (fs::is_directory(status)) return ResolveFolder(path);
  const fs::path name = path.filename(), folder = FolderOf(path);
  if (name == kConfigFile || name == kMistralParams || name == "adapter_config.json") return ResolveFolder(folder);
  if (!NamesSafetensors(path)) return path;  // Whatever it is called, its first bytes decide whether it is GGUF.
  RETURN_IF_ERROR(CheckIsAmongWeights(folder / name, folder));
  return AdapterIn(folder).empty() ? folder : path;
}

std::optional<fs::path> HfFolderOf(const fs::path& resolved) {
  if (std::error_code ignored; fs::is_directory(resolved, ignored)) return resolved;
  return NamesSafetensors(resolved) ? std::optional(FolderOf(resolved)) : std::nullopt;
}

absl::Status CheckNoAdapter(const fs::path& resolved) {
  std::error_code ignored;
  const fs::path adapter = fs::is_directory(resolved, ignored) ? AdapterIn(resolved) : fs::path();
  if (adapter.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<fs::path> weights, FindWeights(resolved));
  return AdapterBeside(weights.front(), adapter);
}

}  // namespace gemcut
