#include "frontend/checkpoint/random_values.h"

#include <cmath>
#include <cstring>
#include <random>

#include "frontend/checkpoint/tensor_table.h"
#include "ir/encodings/bounds.h"

namespace gemcut {
namespace {

// Attention averages over tokens. At full strength it would make them all alike, and they would choose the same
// experts.
constexpr float kAttentionShare = 0.125f;
constexpr float kBiasRms = 0.02f;
constexpr float kRoundingStep = 1.0f / 16;

float MatrixRms(std::string_view role, const StoredTensor& matrix, const Checkpoint& checkpoint) {
  const ModelConfig& config = checkpoint.config;
  if (role == "token_embd" && !config.tied_head && !config.embedding && !checkpoint.family->scales_embeddings) {
    return 1;
  }
  const int64_t inputs = role == "per_layer_token_embd" ? config.per_layer_size
                         : matrix.transposed            ? matrix.shape.front()
                                                        : matrix.shape.back();
  return (role == "attn_output" ? kAttentionShare : 1) / std::sqrt(static_cast<float>(std::max<int64_t>(inputs, 1)));
}

float GainOf(std::string_view role, const TensorName& name, const ModelConfig& config) {
  if (role == "post_attention_norm") return kAttentionShare;
  if (role != "attn_q_norm") return 1;
  // Scores then have a variance of 1, whatever their own scale.
  const LayerConfig& layer = config.layers[name.layer.value_or(0)];
  return 1 / (layer.query_scale * std::sqrt(static_cast<float>(layer.head_dim)));
}

void SetConstant(StoredTensor& tensor, float value) {
  tensor.random_rms = std::abs(value);
  tensor.assemble = [&encoding = *tensor.encoding, size = tensor.RowBytes(), value](int64_t, std::byte* stored) {
    Encode(encoding, std::vector(size / encoding.block_bytes, value), std::span(stored, size));
  };
}

void SetRandom(StoredTensor& tensor, float rms) {
  tensor.random_rms = rms;
  const int64_t columns = tensor.shape.empty() ? 1 : tensor.shape.back();
  tensor.assemble = [&encoding = *tensor.encoding, columns, rms](int64_t row, std::byte* stored) {
    const auto [low, high] = BoundsOfRandomRows(encoding, rms, 1, columns);
    std::mt19937 noise(row);
    for (size_t i = 0; i < low.size(); ++i) stored[i] = low[i] ^ ((low[i] ^ high[i]) & static_cast<std::byte>(noise()));
  };
}

}  // namespace

StoredTensor AbsentTensor(std::string source_name, std::vector<int64_t> shape, const Encoding& encoding) {
  StoredTensor tensor = {.source_name = std::move(source_name), .shape = std::move(shape), .encoding = &encoding};
  tensor.assemble = [size = tensor.RowBytes()](int64_t, std::byte* stored) { std::memset(stored, 0, size); };
  return tensor;
}

void Randomize(Checkpoint& checkpoint) {
  const Family& family = *checkpoint.family;
  const ModelConfig& config = checkpoint.config;
  checkpoint.random_weights = true;
  for (auto& [key, tensor] : checkpoint.tensors) {
    const TensorName name = TensorName::Parse(key, family.layer_prefix);
    if (name.parameter == "input_order") continue;  // These are indices, and not weights.
    const std::string_view role = name.RoleIn(family);
    const bool is_scale = name.parameter == "weight_scale";
    const auto scaled =
        is_scale ? checkpoint.tensors.find(key.substr(0, key.rfind("_scale"))) : checkpoint.tensors.end();
    tensor.bytes = {};
    if (scaled != checkpoint.tensors.end()) {  // The weight sorts before its scale, so it is already set.
      const StoredTensor& matrix = scaled->second;
      SetRandom(tensor, matrix.random_rms / NearestRms(*matrix.encoding, matrix.random_rms));
    } else if (tensor.shape.size() > 1) {
      SetRandom(tensor, MatrixRms(role, tensor, checkpoint));
    } else if (name.parameter == "bias" || role == "token_types" || tensor.encoding->quantized()) {
      SetRandom(tensor, kBiasRms);
    } else if (name.parameter.ends_with("_step")) {
      SetConstant(tensor, kRoundingStep);
    } else {
      SetConstant(tensor, GainOf(role, name, config) - config.gain_offset);
    }
  }
}

}  // namespace gemcut
