#include "frontend/checkpoint/tensor_table.h"

#include <xxhash.h>

#include <algorithm>
#include <charconv>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {

namespace fs = std::filesystem;

absl::StatusOr<uint64_t> StoredSize(const fs::path& path, const StoredTensor& tensor) {
  const auto damaged = [&](std::string_view why) {
    return Damaged(path, Cat("the tensor ", Quoted(tensor.source_name), " has the shape [",
                             absl::StrJoin(tensor.shape, ", "), "], ", why));
  };
  int64_t elements = 1;
  for (const int64_t size : tensor.shape) {
    if (size < 0 || (size > 0 && elements > kMaxTensorElements / size)) {
      return damaged(Cat("over the limit of ", kMaxTensorElements, " elements"));
    }
    elements *= size;
  }
  if ((tensor.shape.empty() ? 1 : tensor.shape.back()) % tensor.encoding->block_size != 0) {
    return damaged(Cat("whose rows are not whole ", tensor.encoding->name, " blocks"));
  }
  return tensor.encoding->RowBytes(elements);
}

absl::Status LocateTensors(const fs::path& path, Bytes file, std::vector<TensorRecord>& records) {
  std::ranges::sort(records, {}, [](const TensorRecord& record) { return std::pair(record.offset, record.size); });
  uint64_t end = 0;
  for (const TensorRecord& record : records) {
    if (record.offset < end) {
      return Damaged(path, Cat("the tensor ", Quoted(record.tensor.source_name), " overlaps another"));
    }
    end = record.offset + record.size;
  }
  if (end > file.size()) {
    absl::Status cut = CutShort(path, file.size(), end);
    const bool is_gguf_header = AsText(file).starts_with("GGUF") && file.size() <= records.front().offset;
    return is_gguf_header ? Invalid(cut.message(), ", or to time its header alone, give --random-weights") : cut;
  }
  for (TensorRecord& record : records) record.tensor.bytes = file.subspan(record.offset, record.size);
  return absl::OkStatus();
}

TensorName TensorName::Parse(std::string_view name, std::string_view layer_prefix) {
  TensorName parts;
  if (name.starts_with(layer_prefix)) {
    uint32_t layer = 0;
    const auto [end, error] = std::from_chars(name.data() + layer_prefix.size(), name.data() + name.size(), layer);
    if (const std::string_view rest = name.substr(end - name.data()); error == std::errc() && rest.starts_with('.')) {
      parts.layer = layer;
      name = rest.substr(1);
    }
  }
  const size_t dot = name.rfind('.');
  parts.module = name.substr(0, dot);
  if (dot != std::string_view::npos) parts.parameter = name.substr(dot + 1);
  return parts;
}

const ModuleName* TensorName::FindIn(const Family& family, std::string_view ModuleName::* format) const {
  const std::span<const ModuleName> modules = layer ? family.layer_modules : family.outer_modules;
  const auto found = std::ranges::find(modules, module, format);
  if (found == modules.end()) return nullptr;
  if (parameter == "weight") return &*found;
  const auto has = [&](std::string_view part) { return found->transformers.find(part) != std::string_view::npos; };
  if (has("norm") && family.biases != Biases::kAll) return nullptr;  // An RMS norm has only its gain.
  if (parameter == "bias") return has("experts.") ? nullptr : &*found;
  if (format == &ModuleName::gguf) return parameter == "scale" ? &*found : nullptr;
  return std::ranges::count(kSideParameters, parameter) > 0 ? &*found : nullptr;
}

std::string_view TensorName::RoleIn(const Family& family) const {
  const ModuleName* found = FindIn(family, &ModuleName::transformers);
  return found == nullptr ? "" : found->gguf;
}

std::optional<std::string> TensorName::KeyIn(const Family& family, std::string_view ModuleName::* format) const {
  const std::string prefix = layer ? Cat(family.layer_prefix, *layer, ".") : "";
  const std::string whole = parameter.empty() ? Cat(module) : Cat(module, ".", parameter);
  const auto lone = std::ranges::find(family.layer_parameters, whole, format);
  if (layer && lone != family.layer_parameters.end()) return Cat(prefix, lone->transformers);
  const ModuleName* found = FindIn(family, format);
  if (found == nullptr) return std::nullopt;
  return Cat(prefix, found->transformers, ".", parameter == "scale" ? "weight_scale" : parameter);
}

std::optional<int64_t> TakeNumberAfter(std::string_view marker, std::string& name) {
  if (name.find(marker) == std::string::npos) return std::nullopt;
  const size_t start = name.find(marker) + marker.size();
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + start, name.data() + name.size(), number);
  if (error != std::errc() || *end != '.') return std::nullopt;
  name.erase(start, end + 1 - (name.data() + start));
  return number;
}

absl::Status CheckLayerExists(const fs::path& path, std::string_view source_name, const TensorName& name,
                              const ModelConfig& config) {
  if (name.layer.value_or(0) < std::ssize(config.layers)) return absl::OkStatus();
  return Invalid(path, " holds ", Quoted(source_name), ", but the model's config has only ", config.layers.size(),
                 " layers; use the config that came with these weights");
}

absl::Status AddTensor(const fs::path& path, std::string key, StoredTensor tensor, Checkpoint& checkpoint) {
  const auto [entry, is_new] = checkpoint.tensors.emplace(std::move(key), std::move(tensor));
  return is_new ? absl::OkStatus() : Damaged(path, Cat("the tensor ", Quoted(entry->first), " appears twice"));
}

std::string Fingerprint(std::span<const Bytes> descriptions, const Checkpoint& checkpoint) {
  const auto hash = [](Bytes bytes) {
    const XXH128_hash_t sum = XXH3_128bits(bytes.data(), bytes.size());
    return absl::StrFormat("%016x%016x", sum.high64, sum.low64);
  };
  std::string summary;
  for (const Bytes description : descriptions) summary += hash(description);
  for (const auto& [key, tensor] : checkpoint.tensors) {
    summary += Cat(key, " ", tensor.encoding->name, " ", absl::StrJoin(tensor.shape, "x"), " ");
    const int64_t last = tensor.RowCount() - 1;
    if (last < 0 || checkpoint.random_weights) continue;
    std::vector<std::byte> buffer;
    for (const int64_t row : {int64_t{0}, last / 2, last}) summary += hash(tensor.Rows(row, 1, buffer));
  }
  return hash(AsBytes(summary));
}

absl::Status FinishTensors(bool may_tie, Checkpoint& checkpoint) {
  if (checkpoint.family->adjust_tensors != nullptr) RETURN_IF_ERROR(checkpoint.family->adjust_tensors(checkpoint));
  constexpr std::string_view kHead = "lm_head.weight";
  auto& tensors = checkpoint.tensors;
  const ModuleName& table = *std::ranges::find(checkpoint.family->outer_modules, "token_embd", &ModuleName::gguf);
  const std::string name = Cat(table.transformers, ".weight");
  // The safetensors library keeps one name of a shared tensor, which may be the head's.
  const auto head_has = [&](std::string_view parameter) { return tensors.contains(Cat("lm_head.", parameter)); };
  const bool may_move = may_tie && !checkpoint.gguf && std::ranges::none_of(kSideParameters, head_has);
  if (const auto head = tensors.find(kHead); may_move && head != tensors.end()) {
    if (tensors.emplace(name, head->second).second) tensors.erase(head);
  }
  const auto embedding = tensors.find(name);
  if (embedding == tensors.end()) {
    return Invalid(checkpoint.path, " has no token embeddings; check that it holds a whole model");
  }
  const std::vector<int64_t>& shape = embedding->second.shape;
  if (shape.size() != 2 || shape[0] < 1 || shape[0] > kMaxVocabulary) {
    return Damaged(checkpoint.path, Cat("its token embeddings have the shape [", absl::StrJoin(shape, ", "),
                                        "], and not that of a table of 1 to ", kMaxVocabulary, " rows"));
  }
  checkpoint.config.vocab_size = shape[0];
  checkpoint.config.tied_head = may_tie && !tensors.contains(kHead);
  return absl::OkStatus();
}

}  // namespace gemcut
