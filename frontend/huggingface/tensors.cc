#include "frontend/huggingface/tensors.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/experts.h"
#include "frontend/huggingface/implied_tensors.h"

namespace gemcut {
namespace {

// What wrappers put before the text model's names. Where one starts with another, the longer is first.
constexpr std::string_view kPrefixes[] = {
    "model.language_model.", "language_model.model.", "language_model.", "model.text_model.", "model.", "transformer."};

std::string_view WithoutPrefix(std::string_view name, const Family& family) {
  for (const std::string_view prefix : kPrefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name.starts_with(family.hf.tensor_prefix) ? name.substr(family.hf.tensor_prefix.size()) : name;
}

// Old versions of transformers saved some constant tables among the weights.
bool IsConstantTable(std::string_view name, const Family& family) {
  const auto ends = [&](std::string_view suffix) { return name.ends_with(suffix); };
  return ends(".rotary_emb.inv_freq") || std::ranges::any_of(family.hf.skipped_suffixes, ends);
}

std::string Respelled(std::string_view source_name, const Family& family) {
  std::string name = absl::StrReplaceAll(std::string(WithoutPrefix(source_name, family)), family.hf.respellings);
  // A stack of experts is a parameter, and not a module.
  if (absl::StrContains(name, ".experts.") && name.ends_with("_proj")) name += ".weight";
  return name;
}

absl::Status AddRecord(const TensorRecord& record, ExpertPieces& pieces, Checkpoint& checkpoint) {
  const Family& family = *checkpoint.family;
  const std::string& source_name = record.tensor.source_name;
  if (IsConstantTable(source_name, family)) return absl::OkStatus();
  const std::filesystem::path& path = record.shard.empty() ? checkpoint.path : record.shard;
  std::string spelling = Respelled(source_name, family);
  const std::optional<int64_t> expert = TakeNumberAfter(".experts.", spelling);
  const TensorName name = TensorName::Parse(spelling, family.layer_prefix);
  const std::optional<std::string> key = name.KeyIn(family, &ModuleName::transformers);
  // An unknown tensor outside the layers is a vision tower or another head. Inside one, it would affect the result.
  if (!key && !name.layer) return absl::OkStatus();
  if (!key) return Unsupported(path, Cat("the tensor ", Quoted(source_name), " in a ", family.name, " model"));
  if (record.tensor.encoding == nullptr) {
    return Unsupported(path, Cat("the type ", Quoted(record.type), " for ", Quoted(source_name)),
                       "use a checkpoint in BF16, F16 or F32");
  }
  RETURN_IF_ERROR(CheckLayerExists(path, source_name, name, checkpoint.config));
  StoredTensor tensor = record.tensor;
  if (tensor.shape.empty() && name.parameter != "weight") tensor.shape = {1};
  const ModuleName* module = name.FindIn(family, &ModuleName::transformers);
  tensor.transposed = module != nullptr && module->transposed && name.parameter == "weight";
  if (!expert) return AddTensor(path, *key, std::move(tensor), checkpoint);
  pieces[*key].emplace(*expert, std::move(tensor));
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> HfTensorKey(std::string_view source_name, const Family& family) {
  return TensorName::Parse(Respelled(source_name, family), family.layer_prefix)
      .KeyIn(family, &ModuleName::transformers);
}

bool IsInTextModel(std::string_view source_name, const Family& family) {
  const TensorName name = TensorName::Parse(WithoutPrefix(source_name, family), family.layer_prefix);
  return name.layer || std::ranges::count(family.outer_modules, name.module, &ModuleName::transformers) > 0;
}

int64_t InputsOfModule(std::string_view source_module, const Checkpoint& checkpoint) {
  const Family& family = *checkpoint.family;
  const std::string spelling = Respelled(Cat(source_module, ".weight"), family);
  const TensorName name = TensorName::Parse(spelling, family.layer_prefix);
  if (name.layer.value_or(0) >= std::ssize(checkpoint.config.layers)) return 0;
  const ShapeTable shapes = ImpliedShapes(checkpoint, name.layer);
  const auto found = shapes.find(name.RoleIn(family));
  return found == shapes.end() ? 0 : found->second.back();
}

absl::Status AddHfTensors(const std::vector<TensorRecord>& records, Checkpoint& checkpoint) {
  ExpertPieces pieces;
  for (const TensorRecord& record : records) {
    if (absl::StrContains(record.tensor.source_name, ".lora_A.")) {
      return UnmergedAdapter(checkpoint.path, "has a LoRA adapter among its weights");
    }
  }
  for (const TensorRecord& record : records) RETURN_IF_ERROR(AddRecord(record, pieces, checkpoint));
  return StackExperts(pieces, checkpoint);
}

}  // namespace gemcut
