// A model as its file states it, and how that becomes a ModelConfig with one entry per layer.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/rope.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

struct Family;

// How one layer differs from its model. A size of 0 is the model's.
struct LayerOverride {
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t feed_forward_size = 0;
  bool keys_as_values = false;
  std::optional<float> gate_cutoff = {};
};

// At position p, queries are multiplied by 1 + rate * ln(1 + floor(p / period)).
struct QueryGrowth {
  double rate = 0;
  int64_t period = 0;
};

struct ModelSpec {
  int64_t hidden_size = 0;
  int64_t layers = 0;
  int64_t feed_forward_size = 0;  // 0 for 4 * hidden_size.
  int64_t query_heads = 0;
  int64_t kv_heads = 0;  // 0 for query_heads.
  int64_t head_dim = 0;  // 0 for hidden_size / query_heads.
  int64_t context_length = 0;
  int64_t window = 0;
  double query_scalar = 0;  // Scores are divided by its square root. 0 for head_dim.
  double score_cap = 0;
  double logit_cap = 0;
  double epsilon = 1e-6;
  bool tied_head = false;
  bool scale_by_depth = false;  // Scores are also divided by the layer's number, counting from 1.
  bool adjacent_pairs = false;
  Activation activation = Activation::kSilu;
  std::vector<bool> sliding;  // For each layer, whether it has the window.
  RopeSpec rope;
  std::optional<RopeSpec> sliding_rope;  // Set if sliding layers have their own.
  QueryGrowth growth;
  std::vector<LayerOverride> overrides;  // One for each layer, or none.
  int64_t shared_kv_layers = 0;          // This many at the end read earlier layers' keys and values.
  int64_t per_layer_size = 0;
  int64_t laurel_rank = 0;
  ExpertConfig experts;
  std::optional<DraftConfig> draft;
};

// The range of a setting that is neither a size nor a probability. Squares and reciprocals stay within an f32.
inline constexpr double kLeastScale = 1e-18, kMostScale = 1e18;
inline constexpr double kMostAmplitude = 1e3;  // Bounds the settings that multiply queries or keys.

// Which layers slide when every `period`th is global. All do for a period of 0.
std::vector<bool> SlidingPattern(int64_t layers, int64_t period);

// The activation that transformers knows by `name`. Refuses the others.
Activation ActivationNamed(std::string_view name, const Settings& source);

// Fails if `source` has an error, or if the values are inconsistent. Leaves vocab_size and gain_offset at 0.
absl::StatusOr<ModelConfig> Expand(const Family& family, ModelSpec spec, const Settings& source);

}  // namespace gemcut
