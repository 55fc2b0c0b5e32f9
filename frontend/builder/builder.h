// The language that models are written in. Each call emits primitives of the dialect.
//
// A weight that is missing or has the wrong shape does not stop a model: the graph remembers the first such fault, and
// EmitEntryPoint reports it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/config.h"

namespace gemcut {

class Graph;

// A value of the graph: rows of activations, or a weight vector. Cheap to copy.
struct Tensor {
  Graph* graph;
  void* value;
};

// A module of the checkpoint, such as "layers.3.self_attn".
struct Weights {
  Graph* graph;
  std::string path;

  Weights operator/(std::string_view child) const;
  Weights operator/(int64_t index) const { return *this / std::to_string(index); }
};

struct KvCache {
  Graph* graph;
  int64_t layer;
};

// What a step is given: for each row, a token and its position.
struct Step {
  Tensor tokens;
  Tensor positions;

  KvCache cache(int64_t layer) const { return {tokens.graph, layer}; }
};

// Gives the logits of every row. Passes remove the work for the rows that nobody wants.
using ModelFunction = Tensor(const Step& step, const Weights& weights, const ModelConfig& config);

Tensor operator+(Tensor a, Tensor b);
Tensor operator*(Tensor a, Tensor b);
Tensor operator*(Tensor x, float factor);
Tensor Activate(Tensor x, Activation activation);

// cap * tanh(x / cap), or x itself for a cap of 0.
Tensor SoftCap(Tensor x, float cap);

// The rows of w's table of `count` by `width` that `ids` name.
Tensor Embed(Tensor ids, const Weights& w, int64_t count, int64_t width);

// Multiplies by w's weight, and adds its bias.
enum class Bias { kIfPresent, kRequired };
Tensor Linear(Tensor x, const Weights& w, int64_t outputs, Bias bias = Bias::kIfPresent);

// A linear with a bias, whose outputs are `parts` tensors side by side.
std::vector<Tensor> SplitLinear(Tensor x, const Weights& w, int64_t parts, int64_t outputs_each);

// Both work along the last axis, with the config's epsilon. RmsNorm adds the config's gain_offset to the gain.
Tensor RmsNorm(Tensor x, const Weights& w, const ModelConfig& config);
Tensor LayerNorm(Tensor x, const Weights& w, const ModelConfig& config);

Tensor SplitHeads(Tensor x, int64_t heads);  // [rows, heads * size] to [rows, heads, size].
Tensor MergeHeads(Tensor x);

Tensor Rope(Tensor heads, const RopeConfig& rope);

// Stores k and v in the cache, then attends from q with the layer's scale, cap and window.
Tensor Attend(Tensor q, Tensor k, Tensor v, KvCache cache, const LayerConfig& layer);

}  // namespace gemcut
