#include "frontend/huggingface/weight_files.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/file_names.h"
#include "frontend/huggingface/safetensors.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr const char* kShardPattern = "model-[0-9]*-of-[0-9]*.safetensors";

struct ForeignLayout {
  const char* pattern;
  const char* what;
  const char* remedy = "use the model's Hugging Face folder, with config.json and model.safetensors, or a GGUF file";
};

// The first pattern that matches identifies the folder's layout.
constexpr ForeignLayout kForeignLayouts[] = {
    {"consolidated*.safetensors", "is in Mistral's own layout, but lacks params.json or the index of its shards",
     "download the model's own into it"},
    {"consolidated*.pt*", "has its weights only in Meta's or Mistral's consolidated.pth, a pickle"},
    {"pytorch_model*.bin*", kOnlyPickled, kPickleRemedy},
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

// Says what a folder without usable weights is.
absl::Status NoWeightsIn(const fs::path& folder) {
  if (!NamedAdapterIn(folder).empty()) return UnmergedAdapter(folder, "holds a LoRA adapter and no whole model");
  for (const auto& [pattern, what, remedy] : kForeignLayouts) {
    if (!Glob(folder, pattern).empty()) return Invalid(folder, " ", what, "; ", remedy);
  }
  if (IsListed(folder / kConfigFile)) {
    return Invalid(folder, " has neither ", kSingleFile, " nor ", kIndexFile, "; download the model's weights into it");
  }
  if (IsListed(folder / kMistralParams))
    return Invalid(folder, " has no ", kMistralWeights, "; download the model's weights into it");
  std::vector<fs::path> inner = Glob(folder, "*");
  std::erase_if(inner, [](const fs::path& p) { return !IsListed(p / kConfigFile) && Glob(p, "*.gguf").empty(); });
  if (!inner.empty()) return Invalid(folder, " has its models in folders; name one of ", FileNames(inner));
  return Invalid(folder, " has no config.json; name a model's Hugging Face folder, or a GGUF file");
}

// Returns `shards` if they form one complete numbered set, and otherwise nothing.
std::vector<fs::path> IfCompleteSet(std::vector<fs::path> shards) {
  for (size_t i = 0; i < shards.size(); ++i) {
    if (shards[i].filename() != absl::StrFormat("model-%05d-of-%05d.safetensors", i + 1, shards.size())) return {};
  }
  return shards;
}

// AutoGPTQ saves one file, as gptq_model-4bit-128g.safetensors or under any name that it is given.
std::vector<fs::path> LoneGptqFile(const fs::path& folder) {
  if (!IsListed(folder / kGptqConfig)) return {};
  std::vector<fs::path> files = Glob(folder, "*.safetensors");
  std::erase_if(files, [](const fs::path& file) { return std::ranges::count(kAdapterFiles, file.filename()) > 0; });
  return files.size() == 1 && Glob(folder, "*-of-*.safetensors").empty() ? files : std::vector<fs::path>();
}

// Refuses an incomplete indexed set beside a complete other one. The first may be from an earlier save or an unfinished
// download, and only the user knows which.
absl::Status CheckNoRivalShards(const fs::path& folder, const std::vector<fs::path>& indexed) {
  std::vector<fs::path> present = indexed, others = Glob(folder, kShardPattern);
  std::erase_if(present, [](const fs::path& shard) { return !IsListed(shard); });
  std::erase_if(others, [&](const fs::path& shard) { return std::ranges::count(indexed, shard) > 0; });
  if (IfCompleteSet(others).empty()) return absl::OkStatus();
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
  if (auto shards = IfCompleteSet(Glob(folder, kShardPattern)); !shards.empty()) return shards;
  if (indexed.empty()) return LoneGptqFile(folder);
  return Invalid(folder / kIndexFile, " names ", indexed.front().filename(), ", and none of its files is there; ",
                 "download them, or if the index is from an earlier save, replace it");
}

bool HasTransformersWeights(const fs::path& folder) {
  if (IsListed(folder / kSingleFile) || !Glob(folder, kShardPattern).empty()) return true;
  const auto shards = FindSafetensors(folder);
  return shards.ok() && !shards->empty();
}

bool HasMistralWeights(const fs::path& folder) {
  return IsListed(folder / kMistralWeights) || IsListed(folder / kMistralIndex);
}

}  // namespace

fs::path NamedAdapterIn(const fs::path& folder) {
  const auto* found = std::ranges::find_if(kAdapterFiles, [&](const char* name) { return IsListed(folder / name); });
  return found == kAdapterFiles.end() ? fs::path() : folder / *found;
}

bool HasSafetensors(const fs::path& folder) {
  return HasTransformersWeights(folder) || (IsListed(folder / kMistralParams) && HasMistralWeights(folder));
}

bool IsMistralLayout(const fs::path& folder) {
  if (!IsListed(folder / kMistralParams) || HasTransformersWeights(folder)) return false;
  return HasMistralWeights(folder) || !IsListed(folder / kConfigFile);
}

absl::StatusOr<std::vector<fs::path>> FindWeights(const fs::path& folder) {
  if (IsMistralLayout(folder) && HasMistralWeights(folder)) {
    if (IsListed(folder / kMistralWeights)) return std::vector{folder / kMistralWeights};
    return ReadShardIndex(folder / kMistralIndex);
  }
  ASSIGN_OR_RETURN(std::vector<fs::path> weights, FindSafetensors(folder));
  if (weights.empty()) return NoWeightsIn(folder);
  if (IsListed(folder / kConfigFile)) return weights;
  return Invalid(folder, " has no config.json; download the model's own into it");
}

}  // namespace gemcut
