// Gemma 4's audio tower: two strided convolutions over the mel spectrogram, then a conformer.
#include <cmath>
#include <numbers>

#include "frontend/builder/towers.h"

namespace gemcut::models::gemma4_audio {
namespace {

constexpr int64_t kKernelArea = 9;

// `x` has each output's neighbourhood. The layer norm has no bias.
Tensor Convolve(Tensor x, const Weights& w, int64_t channels, const TowerConfig& t) {
  const Tensor y = Linear(x, w / "conv", channels);
  return AtLeast(RmsNorm(y - Mean(y), w / "norm", {.epsilon = t.projector_epsilon}), 0);
}

// A row is one time and one frequency.
Tensor Subsample(const TowerStep& step, const Weights& w, const ModelConfig& /*c*/, const TowerConfig& t) {
  const Tensor x = Convolve(step.Features(kKernelArea), w / "layer0", t.subsampling_channels[0], t);
  return Convolve(MergeHeads(step.Neighbours(x, kKernelArea)), w / "layer1", t.subsampling_channels[1], t);
}

Tensor FeedForward(Tensor x, const Weights& w, const ModelConfig& c) {
  const Tensor wide = Linear(RmsNorm(x, w / "pre_layer_norm", c), w / "ffw_layer_1", 4 * c.hidden_size);
  return RmsNorm(Linear(Activate(wide, c.activation), w / "ffw_layer_2", c.hidden_size), w / "post_layer_norm", c);
}

Tensor Regroup(Tensor heads, int64_t count) { return SplitHeads(MergeHeads(heads), count); }

// The score at distance d is q . (k + R_d). A row sees only a few keys, so each gets a place in the row itself. The cap
// bounds the scores, so the softmax needs no maximum.
Tensor RelativeAttention(Tensor x, const TowerStep& step, const Weights& w, const ModelConfig& c,
                         const LayerConfig& layer) {
  const int64_t width = c.hidden_size, window = layer.window, heads = layer.query_heads;
  const Tensor q = SplitHeads(Linear(x, w / "q_proj", width), heads);
  const Tensor k = Linear(x, w / "k_proj", width) * (std::log1p(std::numbers::e_v<float>) / std::numbers::ln2_v<float>);
  const Tensor v = Linear(x, w / "v_proj", width);
  const Tensor queries = step.Repeats(MergeHeads(q * Parameter(w / "per_dim_scale", layer.head_dim)), window);
  const Tensor near_keys = step.Window(k, window);
  const Tensor values = step.Window(v, window);

  const Tensor keys = MergeHeads(near_keys) + Parameter(w / "relative_keys", window * width);
  const Tensor means = Mean(SplitHeads(MergeHeads(queries) * keys, window * heads));
  const Tensor scores = SoftCap(means * (static_cast<float>(layer.head_dim) * layer.query_scale), layer.score_cap);
  const Tensor is_seen = step.IsSeen(window);
  const Tensor shares = Regroup(Exp(scores), window) * is_seen;
  const Tensor each = Regroup(shares, window * heads);
  const Tensor sums = SplitHeads(SumHeads(Regroup(Regroup(values, window * heads) * each, window)), heads);
  return Linear(MergeHeads(sums / SplitHeads(SumHeads(shares), heads)), w / "post", width);
}

Tensor Sigmoid(Tensor x) { return SoftCap(x, 2) * 0.25f + 0.5f; }

// A gated linear unit, then a causal depthwise convolution.
Tensor LightConvolution(Tensor x, const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const ModelConfig norms = {.epsilon = t.projector_epsilon};
  const Tensor halves =
      SplitHeads(Linear(RmsNorm(x, w / "pre_layer_norm", norms), w / "linear_start", 2 * c.hidden_size), 2);
  const Tensor value = TakeHead(halves, 0, w);
  const Tensor gate = Sigmoid(TakeHead(halves, 1, w));
  const Tensor taps = MergeHeads(step.Taps(value * gate, t.convolution_taps));
  const Tensor kernel = Parameter(w / "depthwise_conv1d.weight", t.convolution_taps * c.hidden_size);
  const Tensor mixed = SumHeads(SplitHeads(taps * kernel, t.convolution_taps));
  return Linear(Activate(RmsNorm(mixed, w / "conv_norm", norms), c.activation), w / "linear_end", c.hidden_size);
}

// A row is 40 ms, with all its frequencies.
Tensor Conformer(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const int64_t frequencies = (t.processing.audio->mel_bins + 3) / 4;
  Tensor x = Linear(step.Features(frequencies * t.subsampling_channels[1]), w / "input_proj_linear", c.hidden_size);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) {
    const Weights layer = w.Layer("layers", i);
    x = x + FeedForward(x, layer / "feed_forward1", c) * t.residual_weight;
    const Tensor attended =
        RelativeAttention(RmsNorm(x, layer / "norm_pre_attn", c), step, layer / "self_attn", c, c.layers[i]);
    x = x + RmsNorm(attended, layer / "norm_post_attn", c);
    x = x + LightConvolution(x, step, layer / "lconv1d", c, t);
    x = RmsNorm(x + FeedForward(x, layer / "feed_forward2", c) * t.residual_weight, layer / "norm_out", c);
  }
  x = Linear(x, w / "output_proj", t.projection_size, Bias::kRequired);
  return Linear(Normalize(x, {.epsilon = t.projector_epsilon}), w / "embedding_projection", t.output_size);
}

}  // namespace

std::vector<TowerStage> Stages() { return {{"subsample", Subsample}, {"conformer", Conformer}}; }

}  // namespace gemcut::models::gemma4_audio
