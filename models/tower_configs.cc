#include "models/tower_configs.h"

#include <algorithm>
#include <cmath>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::models {
namespace {

std::array<double, 3> ReadChannels(const Settings& processor, const char* key, const std::array<double, 3>& usual) {
  const std::vector<double> values = processor.Numbers(key);
  if (values.size() == 1) return {values[0], values[0], values[0]};
  if (values.size() == 3) return {values[0], values[1], values[2]};
  if (!values.empty())
    processor.Reject(Cat(key, " has ", values.size(), " numbers, and not one for each of 3 channels"));
  return usual;
}

}  // namespace

void ReadTowerLayers(const Settings& own, TowerSizes sizes, ModelConfig& config) {
  config.hidden_size = own.Integer("hidden_size", 1, kMaxWidth).value_or(sizes.hidden_size);
  config.context_length = kMostPatches;
  LayerConfig layer = {
      .query_heads = own.Integer("num_attention_heads", 1, kMaxHeads).value_or(sizes.heads),
      .feed_forward_size = own.Integer("intermediate_size", 1, kMaxWidth).value_or(sizes.feed_forward_size)};
  layer.kv_heads = layer.query_heads;
  layer.head_dim = sizes.head_dim == 0 ? config.hidden_size / layer.query_heads
                                       : own.Integer("head_dim", 1, kMaxHeadDim).value_or(sizes.head_dim);
  if (layer.head_dim > kMaxHeadDim || (sizes.head_dim == 0 && config.hidden_size % layer.query_heads != 0)) {
    own.Reject(Cat("a tower's width of ", config.hidden_size, " does not divide among ", layer.query_heads, " heads"));
    layer.head_dim = 4;
  }
  layer.query_scale = 1 / std::sqrt(static_cast<float>(layer.head_dim));
  config.layers.assign(own.Integer("num_hidden_layers", 1, kMaxLayers).value_or(sizes.layers), layer);
  if (own.Integer("num_channels", 1, kMaxWidth).value_or(3) != 3) own.Refuse("images that are not RGB");
}

double ReadGridRopeBase(const Settings& own, const ModelConfig& config, double usual) {
  const Settings rope = own.Under("rope_parameters");
  if (const std::string type = rope.Text("rope_type").value_or("axial"); type != "axial" && type != "default") {
    own.Refuse(Cat("the RoPE type ", Quoted(type), " in a tower"));
  }
  if (const int64_t size = config.layers.front().head_dim; size % 4 != 0) {
    own.Reject(Cat("a tower's head size is ", size, ", but RoPE in two dimensions needs a multiple of 4"));
  }
  return rope.Number("rope_theta", 1, kMostScale).value_or(own.Number("rope_theta", 1, kMostScale).value_or(usual));
}

schema::ImageProcessorT& ReadPixelSettings(const Settings& processor, const PixelDefaults& defaults,
                                           TowerConfig& tower) {
  schema::ImageProcessorT& image = *(tower.processing.image = std::make_unique<schema::ImageProcessorT>());
  if (processor.Flag("do_resize") == false) processor.Refuse("an image processor that does not resize");
  image.filter =
      static_cast<schema::Filter>(processor.Integer("resample", 1, 3).value_or(static_cast<int>(defaults.filter)));
  const double rescale =
      processor.Flag("do_rescale") == false ? 1 : processor.Number("rescale_factor", 1e-6, 1).value_or(1.0 / 255);
  std::array<double, 3> mean = {0, 0, 0}, deviation = {1, 1, 1};
  if (processor.Flag("do_normalize").value_or(defaults.normalizes)) {
    mean = ReadChannels(processor, "image_mean", defaults.mean);
    deviation = ReadChannels(processor, "image_std", defaults.deviation);
  }
  for (size_t i = 0; i < mean.size(); ++i) {
    if (deviation[i] < 1e-6 || std::abs(mean[i]) > 1e6) processor.Reject("image_mean or image_std is out of range");
    image.factors.push_back(static_cast<float>(rescale / deviation[i]));
    image.offsets.push_back(static_cast<float>(-mean[i] / deviation[i]));
  }
  return image;
}

schema::ImageProcessorT& ReadGemma4Images(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  schema::ImageProcessorT& image = ReadPixelSettings(
      settings.image_processor,
      {.filter = schema::Filter::Bicubic, .normalizes = false, .mean = {0, 0, 0}, .deviation = {1, 1, 1}}, tower);
  image.patch_size = settings.own.Integer("patch_size", 1, kMostPatchSize).value_or(16);
  image.cell_size = settings.own.Integer("pooling_kernel_size", 1, 4).value_or(3);
  image.max_soft_tokens = settings.image_processor.Integer("max_soft_tokens", 1, 4096).value_or(280);
  config.epsilon = static_cast<float>(settings.own.Number("rms_norm_eps", 0, 1).value_or(1e-6));
  tower.projector_epsilon = config.epsilon;
  tower.processing.pad_id = Gemma4PadId(settings);
  return image;
}

ImageAttention Gemma4ImageAttention(const TowerSettings& settings) {
  const Settings text = settings.config.Under("text_config");
  const bool is_usual =
      settings.config.Text("model_type") == "gemma4_unified" && !text.IsNull("use_bidirectional_attention");
  const std::string mode = text.Text("use_bidirectional_attention").value_or(is_usual ? "vision" : "");
  return mode == "vision" ? ImageAttention::kSlidingLayers : ImageAttention::kCausal;
}

int32_t Gemma4PadId(const TowerSettings& settings) {
  return static_cast<int32_t>(
      settings.config.Under("text_config").Integer("pad_token_id", 0, kMaxVocabulary).value_or(0));
}

void FlattenPatchConvolution(std::string_view key, Checkpoint& tower) {
  schema::ImageProcessorT& image = *tower.config.tower.value().processing.image;
  const int64_t width = tower.config.hidden_size, side = image.patch_size;
  StoredTensor* weight = FindShaped(tower, key, {width, 3, side, side});
  image.channels_first = weight != nullptr;
  if (weight == nullptr) weight = FindShaped(tower, key, {width, side, side, 3});  // MLX's order.
  if (weight != nullptr) *weight = JoinedRows(*weight, {width, 3 * side * side});
}

void PadFeedForwards(std::span<const std::string_view> widening, std::string_view narrowing, Checkpoint& tower) {
  const int64_t hidden = tower.config.hidden_size;
  for (size_t i = 0; i < tower.config.layers.size(); ++i) {
    int64_t& size = tower.config.layers[i].feed_forward_size;
    const int64_t padded = RoundUp(size, int64_t{32});
    const auto find = [&](std::string_view module, const char* parameter, const std::vector<int64_t>& shape) {
      return FindShaped(tower, Cat("layers.", i, ".", module, parameter), shape);
    };
    std::vector<std::pair<StoredTensor*, std::vector<int64_t>>> changes = {
        {find(narrowing, ".weight", {hidden, size}), {hidden, padded}}};
    for (const std::string_view module : widening) {
      changes.push_back({find(module, ".weight", {size, hidden}), {padded, hidden}});
      if (StoredTensor* bias = find(module, ".bias", {size})) changes.push_back({bias, {padded}});
    }
    const auto is_float = [](const auto& change) { return change.first && !change.first->encoding->quantized(); };
    if (padded == size || !std::ranges::all_of(changes, is_float)) continue;
    for (auto& [tensor, shape] : changes) *tensor = Padded(*tensor, shape);
    size = padded;
  }
}

}  // namespace gemcut::models
