#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"
#include "models/tower_configs.h"

namespace gemcut::models::gemma4_audio {
namespace {

constexpr int64_t kClipSeconds = 30;

void ReadMelSettings(const Settings& extractor, schema::AudioProcessorT& audio) {
  audio.sample_rate = extractor.Integer("sampling_rate", kAudioRate, kAudioRate).value_or(kAudioRate);
  audio.clip_samples = kClipSeconds * kAudioRate;
  const auto samples = [&](const char* key, double usual) {
    return std::lround(extractor.Number(key, 5, 100).value_or(usual) * kAudioRate / 1000);
  };
  audio.frame_length = samples("frame_length_ms", 20);
  audio.hop_length = samples("hop_length_ms", 10);
  audio.fft_length = std::bit_ceil(audio.frame_length) * (extractor.Flag("fft_overdrive") == true ? 2 : 1);
  audio.mel_bins = extractor.Integer("feature_size", 1, 256).value_or(128);
  audio.min_frequency = extractor.Number("min_frequency", 0, kAudioRate / 2.0).value_or(0);
  audio.max_frequency = extractor.Number("max_frequency", audio.min_frequency + 1, kAudioRate / 2.0).value_or(8000);
  audio.mel_floor = extractor.Number("mel_floor", kLeastScale, 1).value_or(1e-3);
  for (const auto& [key, usual] : {std::pair("preemphasis", 0.0), {"dither", 0.0}, {"input_scale_factor", 1.0}}) {
    if (extractor.Number(key, 0, kMostScale).value_or(usual) != usual) extractor.Refuse(Cat("audio with ", key));
  }
  if (extractor.Has("per_bin_mean") || extractor.Has("per_bin_stddev")) extractor.Refuse("a normalised spectrogram");
}

// The chunks in the config amount to a causal window.
int64_t ReadWindow(const Settings& own) {
  const int64_t window = own.Integer("attention_context_left", 2, 65).value_or(13) - 1;
  if (own.Integer("attention_chunk_size", 1, kMaxContext).value_or(12) != window ||
      own.Integer("attention_context_right", 0, kMaxContext).value_or(0) != 0) {
    own.Refuse("audio attention that is not a causal window");
  }
  return window;
}

void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  const Settings& own = settings.own;
  ReadTowerLayers(own, {.hidden_size = 1024, .feed_forward_size = 0, .layers = 12, .heads = 8}, config);
  config.epsilon = 1e-6f;  // transformers gives rms_norm_eps only to the convolutions and the projector.
  config.activation = ActivationNamed(own.Text("hidden_act").value_or("silu"), own);
  for (LayerConfig& layer : config.layers) {
    layer.feed_forward_size = 4 * config.hidden_size;
    layer.window = ReadWindow(own);
    layer.query_scale /= std::numbers::ln2_v<float>;
    layer.score_cap = static_cast<float>(own.Number("attention_logit_cap", 1, 60).value_or(50));
  }
  if (own.Number("gradient_clipping", 0, 1e38).value_or(1e10) < 1e9) own.Refuse("a gradient_clipping that clips");
  tower.projector_epsilon = static_cast<float>(own.Number("rms_norm_eps", 0, 1).value_or(1e-6));
  tower.projection_size = own.Integer("output_proj_dims", 1, kMaxWidth).value_or(1536);
  tower.convolution_taps = own.Integer("conv_kernel_size", 1, 64).value_or(5);
  tower.residual_weight = static_cast<float>(own.Number("residual_weight", 0, kMostAmplitude).value_or(0.5));
  std::vector<int64_t>& channels = tower.subsampling_channels = own.Integers("subsampling_conv_channels");
  if (channels.empty()) channels = {128, 32};
  if (channels.size() != 2 || std::ranges::min(channels) < 1 || std::ranges::max(channels) > 1024) {
    own.Reject("subsampling_conv_channels is not two numbers from 1 to 1024");
  }
  schema::AudioProcessorT& audio = *(tower.processing.audio = std::make_unique<schema::AudioProcessorT>());
  ReadMelSettings(settings.feature_extractor, audio);
  config.context_length = int64_t{audio.clip_samples / audio.hop_length / 2 + 1} * ((audio.mel_bins + 1) / 2);
  tower.processing.pad_id = Gemma4PadId(settings);
}

// R_d = projection([sin(d w), cos(d w)]) for each distance d in the window, side by side.
StoredTensor RelativeKeys(const StoredTensor& projection, int64_t window) {
  const int64_t width = projection.shape[0], half = width / 2;
  return Computed(projection, {window * width}, [=](int64_t /*row*/, std::span<float> keys) {
    const std::vector<float> matrix = ValuesOf(projection);
    std::vector<double> sinusoids(width);
    for (int64_t distance = 0; distance < window; ++distance) {
      for (int64_t i = 0; i < half; ++i) {
        const double angle = distance * std::pow(1e4, -static_cast<double>(i) / std::max<int64_t>(half - 1, 1));
        sinusoids[i] = std::sin(angle);
        sinusoids[half + i] = std::cos(angle);
      }
      for (int64_t i = 0; i < width; ++i) {
        keys[distance * width + i] =
            static_cast<float>(std::inner_product(sinusoids.begin(), sinusoids.end(), matrix.begin() + i * width, 0.0));
      }
    }
  });
}

StoredTensor Softplus(const StoredTensor& vector) {
  return Computed(vector, vector.shape, [=](int64_t /*row*/, std::span<float> values) {
    std::ranges::transform(ValuesOf(vector), values.begin(),
                           [](float x) { return x > 20 ? x : std::log1p(std::exp(x)); });
  });
}

// A convolution becomes a product with its taps side by side.
absl::Status AdjustTensors(Checkpoint& tower) {
  const TowerConfig& own = tower.config.tower.value();
  const int64_t width = tower.config.hidden_size;
  int64_t inputs = 1;
  for (size_t i = 0; i < own.subsampling_channels.size(); inputs = own.subsampling_channels[i++]) {
    const int64_t outputs = own.subsampling_channels[i];
    if (StoredTensor* kernel = FindShaped(tower, Cat("layer", i, ".conv.weight"), {outputs, inputs, 3, 3})) {
      *kernel = SwappedInnerAxes(*kernel, outputs, inputs, 9);
    }
  }
  for (size_t i = 0; i < tower.config.layers.size(); ++i) {
    const LayerConfig& layer = tower.config.layers[i];
    const std::string attention = Cat("layers.", i, ".self_attn.");
    const int64_t taps = own.convolution_taps;
    if (StoredTensor* kernel =
            FindShaped(tower, Cat("layers.", i, ".lconv1d.depthwise_conv1d.weight"), {width, 1, taps})) {
      *kernel = JoinedRows(SwappedInnerAxes(*kernel, 1, width, taps), {taps * width});
    }
    if (StoredTensor* scale = FindShaped(tower, attention + "per_dim_scale", {layer.head_dim}))
      *scale = Softplus(*scale);
    const StoredTensor* projection = FindShaped(tower, attention + "relative_k_proj.weight", {width, width});
    if (projection != nullptr && !tower.tensors.contains(attention + "relative_k_proj.weight_scale")) {
      tower.tensors[attention + "relative_keys"] = RelativeKeys(*projection, layer.window);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "gemma4_audio", .title = "Gemma 4", .adjust_tensors = AdjustTensors};
  family.tower = {
      .modality = schema::Modality::Audio,
      .scheme = schema::Scheme::Gemma4Mel,
      .model_types = {"gemma4"},
      .prefixes = {{"audio_tower.subsample_conv_projection.", ""}, {"audio_tower.", ""}, {"embed_audio.", ""}},
      .respellings = {{".linear.", "."}},
      .read_config = ReadConfig};
  return family;
}

}  // namespace gemcut::models::gemma4_audio
