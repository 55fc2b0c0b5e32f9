#include "tools/placement/fit.h"

#include <algorithm>

#include "ir/dialect/layer_names.h"
#include "ir/encodings/mixes.h"
#include "runtime/artifact/adapter.h"
#include "runtime/artifact/format.h"
#include "runtime/artifact/step_constants.h"
#include "runtime/executor/step_checks.h"
#include "runtime/kv/kv_pages.h"

namespace gemcut {
namespace {

bool IsTokenTable(const std::string& name) { return name == "embed_tokens.weight" || name == "wte.weight"; }

bool IsOnlyLookedUp(const std::string& name, const ModelConfig& config) {
  return IsTokenTable(name) ? !config.tied_head : name == "embed_tokens_per_layer.weight";
}

int64_t TensorBytes(const std::string& name, const StoredTensor& tensor, const Usage& usage, int64_t layers) {
  const int64_t columns = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (tensor.shape.size() < 2) return 4 * columns;
  int64_t row_bytes = tensor.encoding->RowBytes(RoundUp(columns, 32));
  if (IsLoraWeight(name)) return usage.adapter_slots * RoundUp(tensor.shape[1], kRowsPerUnit) * (row_bytes + 4);
  if (const Mix* mix = FindMix(usage.quantize); mix != nullptr && !tensor.encoding->quantized()) {
    const bool faces_vocabulary =
        IsTokenTable(name) || name == "lm_head.weight" || name == "embed_tokens_per_layer.weight";
    const Encoding* encoding =
        mix->EncodingFor({name, faces_vocabulary, ir::LayerIn(name).value_or(0), layers, columns});
    if (encoding != nullptr) row_bytes = encoding->RowBytes(columns);
  } else if (const std::optional<double> bits = ParseBits(usage.quantize);
             bits >= kLeastBits && bits <= kMostBits && columns % 32 == 0) {
    row_bytes = static_cast<int64_t>(*bits * static_cast<double>(columns) / 8);
  }
  return RoundUp(tensor.RowCount(), kRowsPerUnit) * (row_bytes + 4);
}

int64_t WeightBytes(const Checkpoint& checkpoint, const Usage& usage, const std::optional<GpuOffload>& offload) {
  const bool has_all_layers = !offload || offload->layers >= std::ssize(checkpoint.config.layers);
  const auto stays = [&](const std::string& name) {
    if (!offload) return true;
    if (const std::optional<int64_t> layer = ir::LayerIn(name)) {
      return *layer < (name.find("experts.") != std::string::npos ? offload->expert_layers : offload->layers);
    }
    if (IsOnlyLookedUp(name, checkpoint.config)) return false;
    return has_all_layers || (!IsTokenTable(name) && name != "lm_head.weight");
  };
  int64_t total = 0, all = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const bool is_own = !name.starts_with(kAssistantModule);
    const int64_t bytes = TensorBytes(name, tensor, usage, std::ssize(checkpoint.config.layers));
    total += (is_own ? stays(name) : has_all_layers) ? bytes : 0;
    all += bytes;
  }
  if (usage.size == 0 || usage.size >= all) return total;
  return static_cast<int64_t>(static_cast<double>(total) / static_cast<double>(all) * static_cast<double>(usage.size));
}

int64_t CacheBytesOf(const LayerConfig& layer, const Usage& usage) {
  if (layer.kv_source) return 0;
  const int64_t size = RoundUp(layer.head_dim, 32);
  const int64_t head_bytes = usage.kv == "f32" ? 4 * size : usage.kv == "f16" ? 2 * size : size + size / 8;
  const int64_t pages = KvPages::MostInUse(layer.window, kPageTokens, usage.context_size, usage.chunk);
  return pages * kPageTokens * layer.kv_heads * 2 * head_bytes;
}

// Estimates a step's buffers: a few activations of each width for a chunk, and the logits of a speculative round.
int64_t StepBytes(const ModelConfig& config, const Usage& usage) {
  int64_t widest = 0;
  for (const LayerConfig& layer : config.layers) {
    widest = std::max({widest, layer.feed_forward_size, layer.query_heads * layer.head_dim});
  }
  widest += config.experts.chosen * (config.experts.width + config.hidden_size);
  const int64_t row = 4 * config.hidden_size + 3 * widest + 2 * config.per_layer_size * std::ssize(config.layers);
  const int64_t floats = std::min(usage.chunk, usage.context_size) * row + kFewRows * config.vocab_size;
  return std::min(4 * floats, kBufferBudget);
}

}  // namespace

int64_t LayersThatCanStay(const Checkpoint& checkpoint, int64_t layers) {
  const std::vector<LayerConfig>& all = checkpoint.config.layers;
  if (layers >= std::ssize(all)) return std::ssize(all);
  if (checkpoint.config.embedding) return 0;  // An encoder's layers take turns at the same caches.
  const auto keep_with = [&](const LayerConfig& reader) {
    layers = std::min(layers, reader.kv_source.value_or(layers));
  };
  if (checkpoint.assistant) std::ranges::for_each(checkpoint.assistant->config.layers, keep_with);
  for (int64_t layer = std::ssize(all) - 1; layer >= layers; --layer) keep_with(all[layer]);
  return layers;
}

int64_t GpuBytes(const Checkpoint& checkpoint, const Usage& usage, const std::optional<GpuOffload>& offload) {
  const std::vector<LayerConfig>& layers = checkpoint.config.layers;
  int64_t total = WeightBytes(checkpoint, usage, offload) + StepBytes(checkpoint.config, usage);
  for (int64_t layer = 0; layer < std::min<int64_t>(std::ssize(layers), offload ? offload->layers : INT64_MAX);
       ++layer) {
    total += CacheBytesOf(layers[layer], usage);
  }
  return total;
}

GpuOffload LargestOffload(const Checkpoint& checkpoint, const Usage& usage, int64_t bytes) {
  const int64_t all = std::ssize(checkpoint.config.layers);
  const bool has_experts = checkpoint.config.experts.count != 0;
  GpuOffload offload = {all, all};
  while (offload.layers > 0 && GpuBytes(checkpoint, usage, offload) > bytes) {
    if (has_experts && offload.expert_layers > 0) {
      --offload.expert_layers;
    } else {
      offload.layers = LayersThatCanStay(checkpoint, offload.layers - 1);
      offload.expert_layers = std::min(offload.expert_layers, offload.layers);
    }
  }
  return offload;
}

}  // namespace gemcut
