#include "frontend/gguf/checkpoint.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/generation.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/model_spec.h"
#include "frontend/checkpoint/random_values.h"
#include "frontend/gguf/config.h"
#include "frontend/gguf/metadata.h"
#include "frontend/gguf/parts.h"
#include "frontend/gguf/roles.h"
#include "frontend/gguf/tensors.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

// Indexed by ggml's type number. Those that FindEncoding knows are supported, except i8, which has no scale.
constexpr std::string_view kTypeNames[] = {
    "f32",   "f16",    "q4_0",  "q4_1", "",     "",        "q5_0",   "q5_1",    "q8_0",  "q8_1",   "q2_k",
    "q3_k",  "q4_k",   "q5_k",  "q6_k", "q8_k", "iq2_xxs", "iq2_xs", "iq3_xxs", "iq1_s", "iq4_nl", "iq3_s",
    "iq2_s", "iq4_xs", "i8",    "i16",  "i32",  "i64",     "f64",    "iq1_m",   "bf16",  "",       "",
    "",      "tq1_0",  "tq2_0", "",     "",     "",        "mxfp4",  "nvfp4",   "q1_0",  "q2_0",   "f8"};
// clang-format on

constexpr std::string_view kRopeDivisors = "rope_freqs.weight";

absl::Status AppendTensors(const GgufFile& part, const Family& family, WeightValues values,
                           std::vector<StoredTensor>& tensors) {
  ASSIGN_OR_RETURN(std::vector<TensorRecord> records, ReadGgufRecords(part, family));
  if (values == WeightValues::kRandom) {
    for (const TensorRecord& record : records) {
      tensors.push_back(AbsentTensor(record.tensor.source_name, record.tensor.shape, *record.tensor.encoding));
    }
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(LocateTensors(part.path(), part.file()->bytes(), records));
  for (TensorRecord& record : records) tensors.push_back(std::move(record.tensor));
  return absl::OkStatus();
}

absl::Status CheckIsModel(const GgufFile& file) {
  const GgufRole role = RoleOf(file);
  if (role == GgufRole::kProjector) {
    return Invalid(file.path(), " is a projector (mmproj), which holds a vision or audio tower and no text model; ",
                   "name the model's own GGUF file");
  }
  if (role != GgufRole::kAdapter) return absl::OkStatus();
  return Invalid(file.path(), " is a LoRA adapter; name its base model, and give this file to --lora");
}

std::vector<int64_t> FindTokenIds(const GgufFile& file, const std::vector<std::string_view>& spellings) {
  std::vector<int64_t> ids;
  if (spellings.empty()) return ids;
  const auto tokens = file.GetArray<std::string_view>("tokenizer.ggml.tokens");
  for (size_t id = 0; tokens.ok() && id < tokens->size(); ++id) {
    if (std::ranges::count(spellings, (*tokens)[id]) > 0) ids.push_back(id);
  }
  return ids;
}

// Removes the tensor from `tensors`, since it is part of the config.
absl::StatusOr<std::vector<float>> TakeRopeDivisors(const fs::path& path, std::vector<StoredTensor>& tensors) {
  const auto found = std::ranges::find(tensors, kRopeDivisors, &StoredTensor::source_name);
  if (found == tensors.end()) return std::vector<float>();
  absl::Status damaged = Damaged(path, Cat(kRopeDivisors, " is not a short list of positive numbers"));
  if (found->shape.size() != 1 || found->shape[0] > kMaxHeadDim) return damaged;
  std::vector<float> divisors(found->shape[0], 1);  // Random weights keep these ones: the values do not affect speed.
  if (!found->assemble) Decode(*found->encoding, found->bytes, divisors);
  if (!std::ranges::all_of(divisors, [](float divisor) { return divisor >= kLeastScale; })) return damaged;
  tensors.erase(found);
  return divisors;
}

}  // namespace

absl::StatusOr<TensorRecord> ReadGgufRecord(const fs::path& path, const GgufTensor& entry) {
  const std::string_view type = entry.type < std::size(kTypeNames) ? kTypeNames[entry.type] : "";
  TensorRecord record = {
      .tensor = {.source_name = std::string(entry.name), .shape = entry.shape, .encoding = FindEncoding(type)},
      .offset = entry.offset};
  if (record.tensor.encoding == nullptr || record.tensor.encoding->is_unscaled_integer()) {
    const std::string named = type.empty() ? Cat("number ", entry.type) : Cat(type);
    return Unsupported(path, Cat("the tensor type ", named, " for ", Quoted(entry.name)),
                       "use the model's Q4_K_M, Q5_K_M, Q6_K or Q8_0 file");
  }
  ASSIGN_OR_RETURN(record.size, StoredSize(path, record.tensor));
  return record;
}

absl::StatusOr<const Family*> CheckGgufHeader(const GgufFile& file, Families families) {
  RETURN_IF_ERROR(CheckIsModel(file));
  ASSIGN_OR_RETURN(const Family* family, ReadGgufFamily(MetadataOf(file), families));
  if (family->gguf.check_header != nullptr) RETURN_IF_ERROR(family->gguf.check_header(file));
  return family;
}

absl::StatusOr<std::vector<TensorRecord>> ReadGgufRecords(const GgufFile& part, const Family& family) {
  std::vector<TensorRecord> records;
  for (const GgufTensor& entry : part.tensors()) {
    const auto starts = [&](std::string_view prefix) { return entry.name.starts_with(prefix); };
    if (IsTowerTensor(entry.name) || std::ranges::any_of(family.gguf.skipped_prefixes, starts)) continue;
    ASSIGN_OR_RETURN(records.emplace_back(), ReadGgufRecord(part.path(), entry));
  }
  return records;
}

absl::StatusOr<Checkpoint> OpenGgufCheckpoint(const fs::path& path, Families families, WeightValues values) {
  ASSIGN_OR_RETURN(const auto parts, OpenGgufParts(path));
  ASSIGN_OR_RETURN(const Family* family, CheckGgufHeader(*parts[0], families));
  Checkpoint checkpoint = {.path = parts[0]->path(), .name = GgufModelName(path), .family = family, .gguf = parts[0]};
  const Settings metadata = MetadataOf(*checkpoint.gguf);

  std::vector<StoredTensor> tensors;
  std::vector<Bytes> descriptions;
  for (const auto& part : parts) {
    RETURN_IF_ERROR(AppendTensors(*part, *family, values, tensors));
    checkpoint.files.push_back(part->file());
    descriptions.push_back(part->header());
  }
  if (tensors.empty()) return Invalid(path, " holds no weights; name the GGUF file of a whole model");
  ASSIGN_OR_RETURN(const std::vector<float> divisors, TakeRopeDivisors(checkpoint.path, tensors));
  descriptions.push_back(std::as_bytes(std::span(divisors)));

  ASSIGN_OR_RETURN(checkpoint.config, ReadGgufConfig(metadata, *family, divisors));
  RETURN_IF_ERROR(AddGgufTensors(tensors, checkpoint));
  RETURN_IF_ERROR(FinishTensors(/*may_tie=*/true, checkpoint));
  const std::vector<int64_t> stop_ids = FindTokenIds(*checkpoint.gguf, family->gguf.stop_tokens);
  ASSIGN_OR_RETURN(checkpoint.generation, ReadGgufGeneration(metadata, stop_ids, checkpoint.config.vocab_size));
  if (values == WeightValues::kRandom) Randomize(checkpoint);
  checkpoint.fingerprint = Fingerprint(descriptions, checkpoint);
  return checkpoint;
}

absl::StatusOr<Checkpoint> OpenGgufTensors(const fs::path& path) {
  ASSIGN_OR_RETURN(const auto parts, OpenGgufParts(path));
  RETURN_IF_ERROR(CheckIsModel(*parts[0]));
  Checkpoint checkpoint = {.path = parts[0]->path(), .name = GgufModelName(path), .gguf = parts[0]};
  const Settings metadata = MetadataOf(*checkpoint.gguf);
  checkpoint.config.family = metadata.Text("general.architecture").value_or("unknown");
  const Settings model = metadata.Under(checkpoint.config.family);
  checkpoint.config.hidden_size = model.Integer("embedding_length", 1, kMaxWidth).value_or(0);
  checkpoint.config.context_length = model.Integer("context_length", 1, kMaxContext).value_or(0);
  RETURN_IF_ERROR(metadata.status());
  ASSIGN_OR_RETURN(checkpoint.generation, ReadGgufGeneration(metadata, {}, kMaxVocabulary));
  std::vector<Bytes> descriptions;
  for (const auto& part : parts) {
    std::vector<TensorRecord> records;
    for (const GgufTensor& entry : part->tensors()) {
      if (auto record = ReadGgufRecord(part->path(), entry); record.ok()) records.push_back(*std::move(record));
    }
    RETURN_IF_ERROR(LocateTensors(part->path(), part->file()->bytes(), records));
    for (const TensorRecord& record : records)
      RETURN_IF_ERROR(AddTensor(path, record.tensor.source_name, record.tensor, checkpoint));
    checkpoint.files.push_back(part->file());
    descriptions.push_back(part->header());
  }
  checkpoint.fingerprint = Fingerprint(descriptions, checkpoint);
  return checkpoint;
}

}  // namespace gemcut
