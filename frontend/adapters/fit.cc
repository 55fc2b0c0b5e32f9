#include "frontend/adapters/fit.h"

#include <cmath>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/huggingface/tensors.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {
namespace {

std::string_view RoleOfWeight(const std::string& key, const Family& family) {
  const TensorName name = TensorName::Parse(key, family.layer_prefix);
  return name.parameter == "weight" ? name.RoleIn(family) : "";
}

// Not the tables, the head, the experts, or the small linears that route among experts or streams.
bool CanAdapt(const std::string& key, const Family& family) {
  const std::string_view role = RoleOfWeight(key, family);
  if (!TensorName::Parse(key, family.layer_prefix).layer) return role == "per_layer_model_proj";
  return !role.empty() && role != "ffn_gate_inp" && !role.starts_with("altup_") && !role.ends_with("_exps");
}

std::string WithSuffix(const std::string& key, std::string_view suffix) {
  return Cat(key.substr(0, key.rfind('.')), suffix);
}

std::vector<float> ValuesOf(const StoredTensor& matrix) {
  std::vector<float> values(matrix.shape[0] * matrix.shape[1]);
  Decode(*matrix.encoding, matrix.bytes, values);
  return values;
}

// Infinity if any is not finite.
double LargestMagnitude(std::span<const float> values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : INFINITY;
  return largest;
}

HalfMatrix ToHalves(const StoredTensor& shaped, std::span<const float> values, double factor) {
  HalfMatrix matrix = {shaped.shape[0], shaped.shape[1], std::vector<uint16_t>(values.size())};
  std::ranges::transform(values, matrix.values.begin(),
                         [&](double value) { return FloatToHalf(static_cast<float>(value * factor)); });
  return matrix;
}

// Within each head, RoPE's pair i is either the rows (i, i + head size / 2) or the rows (2i, 2i + 1).
void Reorder(HalfMatrix& matrix, RotaryOrder to) {
  const std::vector<uint16_t> before = matrix.values;
  for (int64_t row = 0; row < matrix.rows / to.head_size * to.head_size; ++row) {
    const int64_t place = row % to.head_size, apart = row - place + place / 2 + place % 2 * (to.head_size / 2);
    const auto [from, into] = to.adjacent_pairs ? std::pair(apart, row) : std::pair(row, apart);
    std::copy_n(&before[from * matrix.columns], matrix.columns, &matrix.values[into * matrix.columns]);
  }
}

std::optional<std::string> KeyOfWeight(const AdapterFile& file, const std::string& name, const Family& family) {
  if (file.gguf_architecture.empty()) return HfTensorKey(name, family);
  return TensorName::Parse(absl::StrReplaceAll(name, family.gguf.respellings), "blk.").KeyIn(family, &ModuleName::gguf);
}

std::string DigestOf(const Adapter& adapter) {
  RunningChecksum checksum;
  for (const auto& [name, matrix] : adapter.weights) {
    checksum.Add(AsBytes(Cat(name, " ", matrix.rows, " ", matrix.columns, "\n")));
    checksum.Add(std::as_bytes(std::span(matrix.values)));
  }
  return Cat(absl::Hex(checksum.value(), absl::kZeroPad16));
}

// The outputs and inputs of the linear with this key, if there is one that can be adapted.
std::optional<std::pair<int64_t, int64_t>> SizesOfLinear(const std::string& key, const Checkpoint& checkpoint) {
  const auto found = checkpoint.tensors.find(key);
  if (found == checkpoint.tensors.end() || !CanAdapt(key, *checkpoint.family)) return std::nullopt;
  const std::vector<int64_t>& shape = found->second.shape;
  if (shape.size() != 2) return std::nullopt;
  return found->second.transposed ? std::pair(shape[1], shape[0]) : std::pair(shape[0], shape[1]);
}

StoredTensor HalfStack(const std::string& name, std::vector<int64_t> shape) {
  return {.source_name = name, .shape = std::move(shape), .encoding = FindEncoding("f16")};
}

}  // namespace

absl::StatusOr<Adapter> FitAdapter(const AdapterFile& file, const Family& family, RotaryOrder order) {
  constexpr double kLargestHalf = 65504;
  const bool is_gguf = !file.gguf_architecture.empty();
  if (is_gguf && std::ranges::count(family.gguf.architectures, file.gguf_architecture, &GgufArchitecture::name) == 0) {
    return Invalid(file.path, " is an adapter for the architecture ", Quoted(file.gguf_architecture),
                   ", and the model is a ", family.title, "; give it to the model that it was trained on");
  }
  Adapter adapter = {.name = file.path.string(), .chat_template = file.chat_template};
  for (const auto& [name, pair] : file.pairs) {
    RETURN_IF_ERROR(CheckInterrupt());
    const std::vector<float> a = ValuesOf(pair.a), b = ValuesOf(pair.b);
    const double most_a = LargestMagnitude(a), most_b = LargestMagnitude(b) * std::abs(pair.scale);
    if (!(most_a * most_b < kLargestHalf * kLargestHalf / 4)) {
      return Invalid(file.path, " has huge or infinite values, or NaN, for ", Quoted(name),
                     "; its training diverged, so use an earlier checkpoint");
    }
    if (most_a * most_b == 0) continue;  // As for a tower that was among the targets, but saw no image in training.
    const std::optional<std::string> key = KeyOfWeight(file, name, family);
    if (!key || !CanAdapt(*key, family))
      return UnsupportedInAdapter(file.path, Cat("LoRA on ", Quoted(WithSuffix(name, "")), " of a ", family.title));
    // B is often tiny. Moving a power of two to it from A keeps both among f16's normal numbers.
    const double balance = std::exp2(std::round(std::log2(most_a / most_b) / 2));
    adapter.weights[WithSuffix(*key, kLoraA)] = ToHalves(pair.a, a, 1 / balance);
    HalfMatrix& up = adapter.weights[WithSuffix(*key, kLoraB)] = ToHalves(pair.b, b, pair.scale * balance);
    const std::string_view role = RoleOfWeight(*key, family);
    const bool is_in_order = order.adjacent_pairs == (is_gguf && family.gguf.defaults.adjacent_pairs);
    if (!is_in_order && order.head_size > 0 && (role == "attn_q" || role == "attn_k")) Reorder(up, order);
  }
  adapter.digest = DigestOf(adapter);
  return adapter;
}

absl::Status AttachAdapter(const std::filesystem::path& path, Checkpoint& checkpoint) {
  ASSIGN_OR_RETURN(const AdapterFile file, OpenAdapter(path));
  const LayerConfig& layer = checkpoint.config.layers.front();
  ASSIGN_OR_RETURN(Adapter adapter, FitAdapter(file, *checkpoint.family, {layer.head_dim, layer.rope.adjacent_pairs}));
  for (auto& [name, matrix] : adapter.weights) {
    const auto sizes = SizesOfLinear(Cat(AdaptedModule(name), ".weight"), checkpoint);
    if (!sizes || (name.ends_with(kLoraA) ? matrix.columns != sizes->second : matrix.rows != sizes->first))
      return AdapterOfAnotherModel(adapter, name);
    StoredTensor& stack = checkpoint.tensors[name] = HalfStack(name, {1, matrix.rows, matrix.columns});
    stack.assemble = [kept = std::make_shared<HalfMatrix>(std::move(matrix))](int64_t row, std::byte* stored) {
      std::memcpy(stored, &kept->values[row * kept->columns], kept->columns * sizeof(uint16_t));
    };
  }
  checkpoint.fingerprint = FingerprintWithAdapter(checkpoint.fingerprint, adapter.digest);
  checkpoint.adapter_template = std::move(adapter.chat_template);
  return absl::OkStatus();
}

void AddAdapterSlots(int64_t rank, Checkpoint& checkpoint) {
  decltype(checkpoint.tensors) stacks;
  const auto add = [&](const std::string& name, int64_t rows, int64_t columns) {
    StoredTensor& stack = stacks[name] = HalfStack(name, {kAdapterSlots, rows, columns});
    stack.assemble = [bytes = stack.RowBytes()](int64_t /*row*/, std::byte* stored) { std::memset(stored, 0, bytes); };
  };
  for (const auto& [key, tensor] : checkpoint.tensors) {
    const auto sizes = SizesOfLinear(key, checkpoint);
    if (!sizes) continue;
    add(WithSuffix(key, kLoraA), rank, sizes->second);
    add(WithSuffix(key, kLoraB), sizes->first, rank);
  }
  checkpoint.tensors.merge(stacks);
}

}  // namespace gemcut
