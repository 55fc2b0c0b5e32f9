#include "models/gemma3n/config.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "frontend/checkpoint/limits.h"

namespace gemcut::models::gemma3n {
namespace {

constexpr double kMostDeviations = 40;  // Past this, a double holds nothing of the normal distribution's tail.

// The inverse of the standard normal distribution function, by bisection.
float NormalQuantile(double share) {
  double low = -kMostDeviations, high = kMostDeviations;
  for (int step = 0; step < std::numeric_limits<double>::digits; ++step) {
    const double middle = (low + high) / 2;
    (std::erfc(-middle / std::numbers::sqrt2) / 2 < share ? low : high) = middle;
  }
  return static_cast<float>(high);
}

// Each key of AltUp is `prefix` and its name.
void RefuseOtherAltUp(const Settings& source, std::string_view prefix) {
  for (const auto& [name, released] : {std::pair("num_inputs", kStreams), std::pair("active_idx", 0)}) {
    const int64_t stated = source.Integer(Cat(prefix, name), 0, kMaxWidth).value_or(released);
    if (stated != released) source.Refuse(Cat(prefix, name, " of ", stated));
  }
  if (source.Flag(Cat(prefix, "correct_scale")) == false) source.Refuse(Cat(prefix, "correct_scale turned off"));
}

void ReadFeedForwardSizes(const Settings& text, ModelSpec& spec) {
  constexpr std::string_view kKey = "intermediate_size";
  if (!text.IsList(kKey)) {
    spec.feed_forward_size = text.Integer(kKey, 1, kMaxWidth).value_or(spec.feed_forward_size);
    return;
  }
  const std::vector<int64_t> sizes = text.Integers(kKey);
  const auto fits = [](int64_t size) { return size >= 1 && size <= kMaxWidth; };
  if (std::ssize(sizes) != spec.layers || !std::ranges::all_of(sizes, fits)) {
    return text.Reject(
        Cat(kKey, " does not list a size from 1 to ", kMaxWidth, " for each of ", spec.layers, " layers"));
  }
  for (int64_t i = 0; i < spec.layers; ++i) spec.overrides[i].feed_forward_size = sizes[i];
}

// The share of each layer's gates that is zeroed.
void ReadSparsity(const Settings& text, ModelSpec& spec) {
  constexpr std::string_view kKey = "activation_sparsity_pattern";
  constexpr int64_t kUsualSparseLayers = 10;
  std::vector<double> shares(spec.layers);
  if (spec.layers > kUsualSparseLayers) std::fill_n(shares.begin(), kUsualSparseLayers, 0.95);
  if (text.Has(kKey)) shares = text.Numbers(kKey);
  const auto fits = [](double share) { return share >= 0 && share < 1; };
  if (std::ssize(shares) != spec.layers || !std::ranges::all_of(shares, fits)) {
    return text.Reject(Cat(kKey, " does not list a share from 0 to below 1 for each of ", spec.layers, " layers"));
  }
  for (int64_t i = 0; i < spec.layers; ++i) {
    if (shares[i] > 0) spec.overrides[i].gate_cutoff = NormalQuantile(shares[i]);
  }
}

void ReadTextKeys(const Settings& text, ModelSpec& spec) {
  RefuseOtherAltUp(text, "altup_");
  spec.query_scalar = 1;  // The released configs have a query_pre_attn_scalar, which transformers does not read.
  spec.shared_kv_layers = text.Integer("num_kv_shared_layers", 0, spec.layers).value_or(15);
  if (spec.shared_kv_layers > spec.layers) text.Require("num_kv_shared_layers");
  spec.per_layer_size = text.Integer("hidden_size_per_layer_input", 1, kMaxHeadDim).value_or(256);
  spec.laurel_rank = text.Integer("laurel_rank", 1, kMaxWidth).value_or(64);
  spec.overrides.resize(spec.layers);
  ReadFeedForwardSizes(text, spec);
  ReadSparsity(text, spec);
}

}  // namespace

ConfigClass TextClass() {
  // clang-format off
  return {.model_type = "gemma3n_text", .vocab_size = 262400, .eos_id = 1, .windows = Windows::kByType,
          .defaults = {.hidden_size = 2048, .layers = 35, .feed_forward_size = 16384, .query_heads = 8, .kv_heads = 2,
                       .head_dim = 256, .context_length = 32768, .window = 512, .logit_cap = 30, .tied_head = true,
                       .rope = {.base = 1e6}},
          .keys = {.feed_forward_size = "", .activation = "hidden_activation"}, .read_own_keys = ReadTextKeys};
  // clang-format on
}

void ReadGgufKeys(const Settings& model, ModelSpec& spec) {
  RefuseOtherAltUp(model, "altup.");
  spec.shared_kv_layers = model.RequiredInteger("attention.shared_kv_layers", 0, spec.layers);
  spec.per_layer_size = model.RequiredInteger("embedding_length_per_layer_input", 1, kMaxHeadDim);

  constexpr std::string_view kKey = "activation_sparsity_scale";
  constexpr double kDense = -std::numeric_limits<double>::infinity();  // The quantile of a share of 0.
  const std::vector<double> cutoffs = model.Numbers(kKey);
  const auto fits = [](double cutoff) { return cutoff == kDense || std::abs(cutoff) <= kMostDeviations; };
  if (std::ssize(cutoffs) != spec.layers || !std::ranges::all_of(cutoffs, fits)) {
    return model.Reject(Cat(kKey, " does not list a cutoff for each of ", spec.layers, " layers"));
  }
  for (int64_t i = 0; i < spec.layers; ++i) {
    if (cutoffs[i] != kDense) spec.overrides[i].gate_cutoff = static_cast<float>(cutoffs[i]);
  }
}

}  // namespace gemcut::models::gemma3n
