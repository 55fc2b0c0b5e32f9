#include "frontend/checkpoint/layouts.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "frontend/checkpoint/adapter_files.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/gguf/parts.h"
#include "frontend/gguf/roles.h"
#include "frontend/huggingface/safetensors.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigFile = "config.json";
constexpr const char* kIndexFile = "model.safetensors.index.json";
constexpr const char* kSingleFile = "model.safetensors";
constexpr const char* kShardPattern = "model-[0-9]*-of-[0-9]*.safetensors";

struct ForeignLayout {
  const char* pattern;
  const char* what;
  const char* remedy = "use the model's Hugging Face folder, with config.json and model.safetensors, or a GGUF file";
};

// The first that matches names the folder.
constexpr ForeignLayout kForeignLayouts[] = {
    {"consolidated*.safetensors", "is in Mistral's own layout (params.json and consolidated.safetensors)"},
    {"consolidated*.pt*", "is in Meta's or Mistral's own layout (params.json and consolidated.pth)"},
    {"pytorch_model*.bin*", "has its weights only in pytorch_model.bin, a pickle, which gemcut does not read",
     "save them as safetensors, or use a GGUF file"},
    {"snapshots", "is a repository in Hugging Face's cache",
     "name it as owner/repo, or name a folder in its snapshots"},
    {"manifests", "is Ollama's store", "name the file in its blobs that `ollama show --modelfile MODEL` gives as FROM"},
    {"checkpoint-[0-9]*", "is a trainer's output", "name one of its checkpoint-N folders"},
    {"*.safetensors", "has safetensors files, but neither model.safetensors nor model.safetensors.index.json",
     "if one is the whole model, rename it to model.safetensors, and otherwise download the index"},
    {"*.gemcut", "holds compiled models", "name the .gemcut file itself"},
    {"*.onnx", "holds an ONNX model"},
    {"onnx", "holds an ONNX model"},
    {"*.h5", "holds a Keras or TensorFlow model"},
    {"flax_model*", "holds a Flax model"},
    {"*_METADATA", "holds an Orbax checkpoint"},
    {"openvino_model*", "holds an OpenVINO model"},
    {"*.litertlm", "holds a LiteRT model"},
};

std::string FileNames(const std::vector<fs::path>& paths) {
  return absl::StrJoin(paths, ", ", [](std::string* out, const fs::path& path) { *out += path.filename(); });
}

// Empty if there is none.
fs::path NamedAdapterIn(const fs::path& folder) {
  const auto* found = std::ranges::find_if(kAdapterFiles, [&](const char* name) { return IsListed(folder / name); });
  return found == kAdapterFiles.end() ? fs::path() : folder / *found;
}

// Says what a folder without usable weights is.
absl::Status NoWeightsIn(const fs::path& folder) {
  if (!NamedAdapterIn(folder).empty()) return UnmergedAdapter(folder, "holds a LoRA adapter and no whole model");
  for (const auto& [pattern, what, remedy] : kForeignLayouts) {
    if (!Glob(folder, pattern).empty()) return Invalid(folder, " ", what, "; ", remedy);
  }
  if (IsListed(folder / kConfigFile)) {
    return Invalid(folder, " has neither ", kSingleFile, " nor ", kIndexFile, "; download the model's weights into it");
  }
  std::vector<fs::path> inner = Glob(folder, "*");
  std::erase_if(inner, [](const fs::path& p) { return !IsListed(p / kConfigFile) && Glob(p, "*.gguf").empty(); });
  if (!inner.empty()) return Invalid(folder, " has its models in folders; name one of ", FileNames(inner));
  return Invalid(folder, " has no config.json; name a model's Hugging Face folder, or a GGUF file");
}

// `shards`, if they are all those of one save.
std::vector<fs::path> IfWholeSet(std::vector<fs::path> shards) {
  for (size_t i = 0; i < shards.size(); ++i) {
    if (shards[i].filename() != absl::StrFormat("model-%05d-of-%05d.safetensors", i + 1, shards.size())) return {};
  }
  return shards;
}

// Either an earlier save or an unfinished download left `present`, and only the user knows which.
absl::Status CheckNoRivalShards(const fs::path& folder, const std::vector<fs::path>& indexed) {
  std::vector<fs::path> present = indexed, others = Glob(folder, kShardPattern);
  std::erase_if(present, [](const fs::path& shard) { return !IsListed(shard); });
  std::erase_if(others, [&](const fs::path& shard) { return std::ranges::count(indexed, shard) > 0; });
  if (IfWholeSet(others).empty()) return absl::OkStatus();
  return Invalid(folder / kIndexFile, " names files that are missing, beside a whole set of other shards (",
                 others.front().filename(), " and on); if that set is the model, delete the index and ",
                 FileNames(present), ", and otherwise download the index's files");
}

// As in transformers, the single file comes first: saving one over shards leaves their index behind.
absl::StatusOr<std::vector<fs::path>> FindSafetensors(const fs::path& folder) {
  if (IsListed(folder / kSingleFile)) return std::vector{folder / kSingleFile};
  std::vector<fs::path> indexed;
  if (IsListed(folder / kIndexFile)) {
    ASSIGN_OR_RETURN(indexed, ReadShardIndex(folder / kIndexFile));
  }
  if (std::ranges::any_of(indexed, IsListed)) {
    if (!std::ranges::all_of(indexed, IsListed)) RETURN_IF_ERROR(CheckNoRivalShards(folder, indexed));
    return indexed;
  }
  if (auto shards = IfWholeSet(Glob(folder, kShardPattern)); !shards.empty() || indexed.empty()) return shards;
  return Invalid(folder / kIndexFile, " names ", indexed.front().filename(), ", and none of its files is there; ",
                 "download them, or if the index is from an earlier save, replace it");
}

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

// In any format. Empty if there is none.
fs::path AdapterIn(const fs::path& folder) {
  if (fs::path named = NamedAdapterIn(folder); !named.empty()) return named;
  const InputLog apart;  // Another GGUF file's arrival is no cause to compile again.
  const std::vector<fs::path> adapters = FindGgufFiles(folder)[GgufRole::kAdapter];
  return adapters.empty() ? fs::path() : adapters.front();
}

absl::Status AdapterBeside(const fs::path& base, const fs::path& adapter) {
  return Invalid(adapter.parent_path(), " holds the LoRA adapter ", adapter.filename(),
                 " beside its base, and gemcut cannot apply adapters; merge it with ",
                 adapter.extension() == ".gguf" ? "llama-export-lora" : "the tool that trained it",
                 " into a new folder, or name ", base.filename(), " to run that as it is");
}

absl::StatusOr<fs::path> ResolveFolder(const fs::path& folder) {
  if (IsListed(folder / kSingleFile) || !Glob(folder, kShardPattern).empty()) return folder;
  if (const auto shards = FindSafetensors(folder); shards.ok() && !shards->empty()) return folder;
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

// Whoever names some weights must not get others that stand beside them. Mistral's hold the same model twice.
absl::Status CheckIsAmongWeights(const fs::path& file, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> weights, FindWeights(folder));
  if (std::ranges::count(kAdapterFiles, file.filename().native()) > 0) return AdapterBeside(weights.front(), file);
  if (file.filename().native().starts_with("consolidated")) return absl::OkStatus();
  const bool is_read = file.filename() == kIndexFile ? weights.front().filename() != kSingleFile
                                                     : std::ranges::count(weights, folder / file.filename()) > 0;
  if (is_read) return absl::OkStatus();
  return Invalid(file, " is not what its folder's model is read from, which is ", weights.front().filename(),
                 "; name the folder for that model, or put these weights and the JSON files in a folder of their own");
}

fs::path FolderOf(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

bool NamesSafetensors(const fs::path& file) {
  return absl::EqualsIgnoreCase(file.extension().native(), ".safetensors") || file.filename() == kIndexFile;
}

}  // namespace

absl::StatusOr<fs::path> ResolveCheckpoint(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return FileError("open", path, error.value());
  if (fs::is_directory(status)) return ResolveFolder(path);
  const fs::path name = path.filename(), folder = FolderOf(path);
  if (name == kConfigFile || name == "params.json" || name == "adapter_config.json") return ResolveFolder(folder);
  if (!NamesSafetensors(path)) return path;  // Whatever it is called, its first bytes decide whether it is GGUF.
  RETURN_IF_ERROR(CheckIsAmongWeights(folder / name, folder));
  return AdapterIn(folder).empty() ? folder : path;
}

std::optional<fs::path> HfFolderOf(const fs::path& resolved) {
  if (std::error_code ignored; fs::is_directory(resolved, ignored)) return resolved;
  return NamesSafetensors(resolved) ? std::optional(FolderOf(resolved)) : std::nullopt;
}

absl::StatusOr<std::vector<fs::path>> FindWeights(const fs::path& folder) {
  ASSIGN_OR_RETURN(std::vector<fs::path> weights, FindSafetensors(folder));
  if (weights.empty()) return NoWeightsIn(folder);
  if (IsListed(folder / kConfigFile)) return weights;
  return Invalid(folder, " has no config.json; download the model's own into it");
}

absl::Status CheckNoAdapter(const fs::path& resolved) {
  std::error_code ignored;
  const fs::path adapter = fs::is_directory(resolved, ignored) ? AdapterIn(resolved) : fs::path();
  if (adapter.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<fs::path> weights, FindWeights(resolved));
  return AdapterBeside(weights.front(), adapter);
}

absl::Status UnmergedAdapter(const fs::path& path, std::string_view what) {
  return Invalid(path, " ", what, ", and gemcut cannot apply adapters; merge it into its base model with PEFT's ",
                 "merge_and_unload(), and save that in a new folder");
}

}  // namespace gemcut
