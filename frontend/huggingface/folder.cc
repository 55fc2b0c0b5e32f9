#include "frontend/huggingface/folder.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/file_names.h"
#include "frontend/checkpoint/generation.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/random_values.h"
#include "frontend/checkpoint/tensor_table.h"
#include "frontend/huggingface/config.h"
#include "frontend/huggingface/implied_tensors.h"
#include "frontend/huggingface/mistral_params.h"
#include "frontend/huggingface/mistral_tensors.h"
#include "frontend/huggingface/safetensors.h"
#include "frontend/huggingface/sentence_modules.h"
#include "frontend/huggingface/tensors.h"
#include "frontend/huggingface/weight_files.h"
#include "frontend/quantized/weights.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<TensorRecord>> OpenShards(const std::vector<fs::path>& shards, Checkpoint& checkpoint) {
  std::vector<TensorRecord> records;
  for (const fs::path& shard : shards) {
    ASSIGN_OR_RETURN(std::vector<TensorRecord> more, OpenSafetensors(shard, checkpoint));
    std::ranges::move(more, std::back_inserter(records));
    if (records.size() > kMaxFolderTensors)
      return OverLimit(checkpoint.path, "tensors", records.size(), kMaxFolderTensors);
  }
  return records;
}

// The hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
std::string FolderName(const fs::path& folder) {
  std::error_code ignored;
  fs::path full = fs::absolute(folder, ignored).lexically_normal();
  if (!full.has_filename()) full = full.parent_path();
  const std::string repository = full.parent_path().parent_path().filename().string();
  if (full.parent_path().filename() != "snapshots" || !repository.starts_with("models--"))
    return full.filename().string();
  return repository.substr(repository.rfind("--") + 2);
}

std::string FingerprintFolder(const fs::path& config, std::vector<fs::path> configs, const Checkpoint& checkpoint) {
  configs.insert(configs.begin(), {config, checkpoint.path / "generation_config.json"});
  for (const char* name : kQuantizerConfigs) configs.push_back(checkpoint.path / name);
  std::vector<std::unique_ptr<MappedFile>> files;
  std::vector<Bytes> descriptions;
  for (const fs::path& path : configs) {
    if (auto file = MappedFile::Open(path); file.ok()) {
      descriptions.push_back(files.emplace_back(*std::move(file))->bytes());
    }
  }
  return Fingerprint(descriptions, checkpoint);
}

std::vector<int64_t> StopIds(const HfConfig& config, int64_t vocab_size) {
  std::vector<int64_t> ids = config.eos_ids;
  if (vocab_size >= config.usual_vocab_size) std::ranges::copy(config.family->hf.stop_ids, std::back_inserter(ids));
  return ids;
}

// With every shard present, random weights take their shapes and types from the headers, and not from the config.
bool HasAllWeights(const fs::path& folder) {
  const absl::StatusOr<std::vector<fs::path>> shards = FindWeights(folder);
  return shards.ok() && std::ranges::all_of(*shards, IsListed);
}

}  // namespace

absl::StatusOr<Settings> ReadFolderConfig(const fs::path& folder) {
  if (IsMistralLayout(folder)) return ReadMistralParams(folder / kMistralParams);
  return Settings::FromJsonFile(folder / kConfigFile);
}

absl::StatusOr<Checkpoint> OpenHfFolder(const fs::path& folder, Families families, WeightValues values) {
  const bool is_mistral = IsMistralLayout(folder);
  const bool has_config = is_mistral || IsListed(folder / kConfigFile);
  const bool config_only = values == WeightValues::kRandom && has_config && !HasAllWeights(folder);
  ASSIGN_OR_RETURN(const std::vector<fs::path> shards, config_only ? std::vector<fs::path>() : FindWeights(folder));
  ASSIGN_OR_RETURN(const Settings settings, ReadFolderConfig(folder));
  ASSIGN_OR_RETURN(const HfConfig config, ReadHfConfig(settings, families));
  const Family& family = *config.family;
  Checkpoint checkpoint = {.path = folder,
                           .name = FolderName(folder),
                           .family = &family,
                           .config = config.model,
                           .random_weights = config_only};
  if (config_only && config.model.draft) return AssistantAlone(checkpoint.name, family.title);

  ASSIGN_OR_RETURN(std::vector<TensorRecord> records, OpenShards(shards, checkpoint));
  const MistralNames mistral_names = is_mistral ? RenameMistralRecords(records) : MistralNames();
  if (!config_only) {
    const auto is_wanted = [&](std::string_view name) { return IsInTextModel(name, family); };
    const auto inputs_of = [&](std::string_view module) { return InputsOfModule(module, checkpoint); };
    RETURN_IF_ERROR(RewritePackedWeights(settings, family, is_wanted, inputs_of, records, checkpoint.config));
    RETURN_IF_ERROR(AddHfTensors(records, checkpoint));
  }
  if (is_mistral) FinishMistralTensors(mistral_names, checkpoint);
  ASSIGN_OR_RETURN(std::vector<fs::path> module_configs, ReadSentenceModules(checkpoint));
  if (config_only) RETURN_IF_ERROR(AddImpliedTensors(settings, config, checkpoint));
  RETURN_IF_ERROR(FinishTensors(/*may_tie=*/checkpoint.config.tied_head, checkpoint));
  if (!config_only) {
    if (family.hf.use_records != nullptr) RETURN_IF_ERROR(family.hf.use_records(records, checkpoint));
    const int64_t vocab_size = checkpoint.config.vocab_size;
    ASSIGN_OR_RETURN(checkpoint.generation,
                     ReadHfGeneration(folder / "generation_config.json", StopIds(config, vocab_size), vocab_size));
  }
  if (values == WeightValues::kRandom) Randomize(checkpoint);
  checkpoint.fingerprint = FingerprintFolder(settings.path(), std::move(module_configs), checkpoint);
  return checkpoint;
}

absl::StatusOr<Checkpoint> OpenHfTensors(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> shards, FindWeights(folder));
  ASSIGN_OR_RETURN(const Settings file, ReadFolderConfig(folder));
  const Settings text = file.Has("text_config") ? file.Under("text_config") : file;
  Checkpoint checkpoint = {.path = folder, .name = FolderName(folder)};
  checkpoint.config.family = file.Text("model_type").value_or("unknown");
  checkpoint.config.hidden_size = text.Integer("hidden_size", 1, kMaxWidth).value_or(0);
  checkpoint.config.context_length = text.Integer("max_position_embeddings", 1, kMaxContext).value_or(0);
  const std::vector<int64_t> eos_ids = (file.Has("eos_token_id") ? file : text).Integers("eos_token_id");
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(checkpoint.generation, ReadHfGeneration(folder / "generation_config.json", eos_ids, kMaxVocabulary));
  ASSIGN_OR_RETURN(const std::vector<TensorRecord> records, OpenShards(shards, checkpoint));
  for (const TensorRecord& record : records) {
    if (record.tensor.encoding != nullptr)
      RETURN_IF_ERROR(AddTensor(folder, record.tensor.source_name, record.tensor, checkpoint));
  }
  checkpoint.fingerprint = FingerprintFolder(file.path(), {}, checkpoint);
  return checkpoint;
}

}  // namespace gemcut
