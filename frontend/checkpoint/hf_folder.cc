// A Hugging Face folder: config.json beside one safetensors file or an index of several.

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/formats.h"
#include "frontend/checkpoint/generation.h"
#include "frontend/checkpoint/hf_config.h"
#include "frontend/checkpoint/safetensors.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndex = "model.safetensors.index.json";
constexpr std::string_view kSingleFile = "model.safetensors";

// What wrappers put before the text model's names. Where one starts with another, the longer is first.
constexpr std::string_view kPrefixes[] = {"model.language_model.", "language_model.model.", "language_model.", "model.",
                                          "transformer."};

// Tables that old versions of transformers saved among the weights.
constexpr std::string_view kBuffers[] = {".rotary_emb.inv_freq", ".attn.bias", ".attn.masked_bias"};

// True of a broken link too, so that the error is about that file.
bool IsListed(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

absl::StatusOr<std::vector<fs::path>> FindWeights(const fs::path& folder) {
  if (IsListed(folder / kIndex)) return ReadShardIndex(folder / kIndex);
  if (IsListed(folder / kSingleFile)) return std::vector{folder / kSingleFile};
  if (IsListed(folder / "pytorch_model.bin") || IsListed(folder / "pytorch_model.bin.index.json")) {
    return Invalid(folder, " has its weights only in pytorch_model.bin, a pickle, which gemcut does not read; ",
                   "save them as safetensors, or use a GGUF file");
  }
  return Invalid(folder, " has neither ", kSingleFile, " nor ", kIndex, "; download the model's weights into it");
}

std::string_view WithoutPrefix(std::string_view name) {
  for (const std::string_view prefix : kPrefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

absl::Status AddRecord(const fs::path& path, const TensorRecord& record, const Family& family, Checkpoint& checkpoint) {
  const std::string& source_name = record.tensor.source_name;
  if (std::ranges::any_of(kBuffers, [&](std::string_view end) { return source_name.ends_with(end); })) {
    return absl::OkStatus();
  }
  const TensorName name = TensorName::Parse(WithoutPrefix(source_name), family.layer_prefix);
  const ModuleName* module = name.FindIn(family, &ModuleName::transformers);
  // Outside the layers, a stranger is a vision tower or another head. Inside, it would be part of the maths.
  if (module == nullptr && !name.layer) return absl::OkStatus();
  if (module == nullptr)
    return Unsupported(path, Cat("the tensor ", Quoted(source_name), " in a ", family.name, " model"));
  if (record.tensor.encoding == nullptr) {
    return Unsupported(path, Cat("the type ", Quoted(record.type), " for ", Quoted(source_name)),
                       "use a checkpoint in BF16, F16 or F32");
  }
  RETURN_IF_ERROR(CheckLayerExists(path, source_name, name, checkpoint.config));
  StoredTensor tensor = record.tensor;
  tensor.transposed = module->transposed && name.parameter == "weight";
  return AddTensor(path, name.Key(family, module->transformers), std::move(tensor), checkpoint);
}

absl::Status AddShard(const fs::path& path, const Family& family, Checkpoint& checkpoint) {
  absl::StatusOr<std::unique_ptr<MappedFile>> file = MappedFile::Open(path);
  if (absl::IsNotFound(file.status())) return Invalid(path, " is missing; download it into that folder");
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(const std::vector<TensorRecord> records, ReadSafetensors(path, (*file)->bytes()));
  checkpoint.files.push_back(*std::move(file));
  for (const TensorRecord& record : records) RETURN_IF_ERROR(AddRecord(path, record, family, checkpoint));
  return absl::OkStatus();
}

// The hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
std::string FolderName(const fs::path& folder) {
  std::error_code ignored;
  fs::path full = fs::absolute(folder, ignored).lexically_normal();
  if (!full.has_filename()) full = full.parent_path();
  const std::string repository = full.parent_path().parent_path().filename();
  if (full.parent_path().filename() != "snapshots" || !repository.starts_with("models--")) return full.filename();
  return repository.substr(repository.rfind("--") + 2);
}

std::string FingerprintFolder(const Checkpoint& checkpoint) {
  std::vector<std::unique_ptr<MappedFile>> files;
  std::vector<Bytes> descriptions;
  for (const char* name : {"config.json", "generation_config.json"}) {
    if (auto file = MappedFile::Open(checkpoint.path / name); file.ok()) {
      descriptions.push_back(files.emplace_back(*std::move(file))->bytes());
    }
  }
  return Fingerprint(descriptions, checkpoint);
}

}  // namespace

bool HasSafetensors(const fs::path& folder) { return IsListed(folder / kIndex) || IsListed(folder / kSingleFile); }

absl::StatusOr<Checkpoint> OpenHfFolder(const fs::path& folder) {
  if (!IsListed(folder / "config.json")) {
    return Invalid(folder, " has no config.json; name a model's Hugging Face folder, or a GGUF file");
  }
  ASSIGN_OR_RETURN(const Settings settings, Settings::FromJsonFile(folder / "config.json"));
  ASSIGN_OR_RETURN(const HfConfig config, ReadHfConfig(settings));
  Checkpoint checkpoint = {.path = folder, .name = FolderName(folder), .config = config.model};
  ASSIGN_OR_RETURN(const std::vector<fs::path> shards, FindWeights(folder));
  for (const fs::path& shard : shards) RETURN_IF_ERROR(AddShard(shard, *config.family, checkpoint));
  RETURN_IF_ERROR(SettleEmbedding(*config.family, /*may_tie=*/config.model.tied_head, checkpoint));
  ASSIGN_OR_RETURN(checkpoint.generation,
                   ReadHfGeneration(folder / "generation_config.json", config.eos_ids, checkpoint.config.vocab_size));
  checkpoint.fingerprint = FingerprintFolder(checkpoint);
  return checkpoint;
}

}  // namespace gemcut
