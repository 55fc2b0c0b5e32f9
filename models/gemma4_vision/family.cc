#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"
#include "models/tower_configs.h"

namespace gemcut::models::gemma4_vision {
namespace {

// Each half of a head is a RoPE of its own, the first by column and the second by row. Swapping the two middle quarters
// of queries and keys alike makes one RoPE of them.
RopeConfig GridRope(double base, int64_t head_dim) {
  RopeConfig rope;
  for (const bool by_row : {false, true}) {
    for (const float frequency : RopeSpec{.base = base}.Frequencies(head_dim / 2)) {
      rope.frequencies.push_back(frequency);
      rope.by_grid_row.push_back(by_row);
    }
  }
  const int64_t size = head_dim / 4;
  for (const int64_t quarter : {0, 2, 1, 3}) {
    for (int64_t i = 0; i < size; ++i) rope.order.push_back(static_cast<float>(quarter * size + i));
  }
  return rope;
}

void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  const Settings& own = settings.own;
  ReadTowerLayers(own, {.hidden_size = 768, .feed_forward_size = 3072, .layers = 16, .heads = 12, .head_dim = 64},
                  config);
  config.activation = ActivationNamed(own.Text("hidden_activation").value_or("gelu_pytorch_tanh"), own);
  const double base = ReadGridRopeBase(own, config, 100);
  for (LayerConfig& layer : config.layers) {
    layer.kv_heads = own.Integer("num_key_value_heads", 1, kMaxHeads).value_or(12);
    if (layer.query_heads % layer.kv_heads != 0)
      own.Reject("a tower's query heads do not divide among its key/value heads");
    layer.query_scale = 1;
    layer.rope = GridRope(base, layer.head_dim);
  }
  tower.standardizes = own.Flag("standardize").value_or(false);
  tower.positions = own.Integer("position_embedding_size", 1, kMaxWidth).value_or(10240);
  schema::ImageProcessorT& image = ReadGemma4Images(settings, config, tower);
  config.context_length = image.max_soft_tokens * tower.cell_patches();
  if (tower.positions < int64_t{image.max_soft_tokens} * image.cell_size) {
    own.Reject("position_embedding_size is too small for the longest image");
  }
  for (float& factor : image.factors) factor *= 2;  // The tower takes 2v - 1.
  for (float& offset : image.offsets) offset = 2 * offset - 1;
}

absl::Status AdjustTensors(Checkpoint& tower) {
  const std::vector<int64_t> shape = {tower.config.tower.value().positions, tower.config.hidden_size};
  const std::string key = "patch_embedder.position_embedding_table";
  if (const StoredTensor* table = FindShaped(tower, key, {2, shape[0], shape[1]})) {
    tower.tensors["patch_embedder.columns.weight"] = JoinedRows(Slice(*table, 0, 0, 1), shape);
    tower.tensors["patch_embedder.rows.weight"] = JoinedRows(Slice(*table, 0, 1, 1), shape);
    tower.tensors.erase(key);
  }
  PadFeedForwards(std::to_array<std::string_view>({"mlp.gate_proj", "mlp.up_proj"}), "mlp.down_proj", tower);
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "gemma4_vision", .title = "Gemma 4", .adjust_tensors = AdjustTensors};
  family.tower = {.scheme = schema::Scheme::Gemma4Image,
                  .model_types = {"gemma4"},
                  .prefixes = {{"vision_tower.encoder.", ""}, {"vision_tower.", ""}, {"embed_vision.", ""}},
                  .respellings = {{".linear.", "."}},
                  .read_config = ReadConfig,
                  .attention = Gemma4ImageAttention};
  return family;
}

}  // namespace gemcut::models::gemma4_vision
