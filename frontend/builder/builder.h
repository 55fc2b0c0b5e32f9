// The language that models are written in. Each call emits primitives of the dialect.
//
// A weight that is missing or has the wrong shape does not stop a model: the graph remembers the first such fault, and
// EmitEntryPoint reports it.
#pragma once

#include <cstdint>
#include <optional>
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

// A module of the checkpoint, such as "layers.3.self_attn", or one of its tensors.
struct Weights {
  Graph* graph;
  std::string path;
  std::optional<int64_t> layer = {};  // The model's layer that holds the module, if any.

  Weights operator/(std::string_view child) const;
  // One of the model's layers, from the list of this name. Its ops get the attribute gemcut.layer.
  Weights Layer(std::string_view list, int64_t index) const;

  // Whether the checkpoint has a tensor of this name.
  bool exists() const;
};

struct LayerCache {
  Graph* graph;
  int64_t layer;
};

struct Caches {
  Graph* graph;

  LayerCache cache(int64_t layer) const { return {graph, layer}; }
};

// A step's inputs: a token for each row, and the KV caches.
struct Step : Caches {
  Tensor tokens;
};

// Gives the logits of every row, or an encoder's pooled vectors. Passes remove the work for rows that nobody wants.
using ModelFunction = Tensor(const Step& step, const Weights& weights, const ModelConfig& config);

// An assistant's result for one token and the hidden state that predicted it.
struct Proposal {
  Tensor state;  // The input state for the next draft step.
  Tensor logits;
  std::optional<Tensor> tokens;  // The logits' token ids as floats. Absent if they cover the vocabulary.
};
using AssistantFunction = Proposal(const Step& step, Tensor state, const Weights& target, const Weights& weights,
                                   const ModelConfig& config);

// Marks the hidden state that an attached assistant drafts from, and returns it.
Tensor OfferState(Tensor state);

// Puts any soft tokens in the place of their placeholders' embeddings.
Tensor WithSoftTokens(Tensor embeddings);

// Operations on each row alone.

// `b` may also be a Parameter, or have a last axis of 1.
Tensor operator+(Tensor a, Tensor b);
Tensor operator-(Tensor a, Tensor b);
Tensor operator*(Tensor a, Tensor b);
Tensor operator/(Tensor a, Tensor b);
Tensor operator+(Tensor x, float term);
Tensor operator*(Tensor x, float factor);
Tensor Exp(Tensor x);
Tensor AtLeast(Tensor x, float bound);
Tensor AtMost(Tensor x, float bound);
Tensor Activate(Tensor x, Activation activation);

// cap * tanh(x / cap), or x itself for a cap of 0.
Tensor SoftCap(Tensor x, float cap);

// Loads a vector from the checkpoint.
Tensor Parameter(const Weights& tensor, int64_t size);

// All work along the last axis. Normalize divides by the root mean square, and RmsNorm then applies w's gain plus the
// config's gain_offset.
Tensor Mean(Tensor x);
Tensor Normalize(Tensor x, const ModelConfig& config);
Tensor RmsNorm(Tensor x, const Weights& w, const ModelConfig& config);
Tensor LayerNorm(Tensor x, const Weights& w, const ModelConfig& config);
Tensor ToUnitLength(Tensor x);

Tensor SplitHeads(Tensor x, int64_t heads);  // [rows, heads * size] to [rows, heads, size].
Tensor MergeHeads(Tensor x);
Tensor TakeHead(Tensor x, int64_t head, const Weights& user);  // `user` only names the op.
Tensor SumHeads(Tensor x);
Tensor Permute(Tensor x, const std::vector<float>& order);  // Element i of the result is x[order[i]].

// Operations on matrices. They also apply any scales, order, bounds and rounding steps that a checkpoint has beside w's
// weight.

// The rows of w's table of `count` by `width` that `ids` name.
Tensor Embed(Tensor ids, const Weights& w, int64_t count, int64_t width);

// Each row's entry in w's table of learned positions, which may be longer than the context.
Tensor EmbedPositions(const Weights& w, const ModelConfig& config);

// Each row's entry in w's table of two token types: the query's, and the document's.
Tensor EmbedTokenTypes(const Weights& w, const ModelConfig& config);

// Multiplies by w's weight, and adds its bias.
enum class Bias { kIfPresent, kRequired };
Tensor Linear(Tensor x, const Weights& w, int64_t outputs, Bias bias = Bias::kIfPresent);

// A linear with a bias, whose outputs are `parts` tensors side by side.
std::vector<Tensor> SplitLinear(Tensor x, const Weights& w, int64_t parts, int64_t outputs_each);

// Each row's top-k experts, and their routing weights as [rows, chosen, 1], which add up to 1.
struct Routing {
  int64_t experts;
  Tensor choices;
  Tensor shares;
};
Routing Route(Tensor scores, int64_t chosen);

// Multiplies by each chosen expert's matrix in w's stack, giving [rows, chosen, outputs]. `x` is [rows, inputs] or
// [rows, chosen, inputs].
Tensor Linear(Tensor x, const Weights& w, int64_t outputs, const Routing& routing);

// Each choice's row of a table of `width` columns, as [rows, chosen, width].
Tensor RowOfChosen(const Weights& table, int64_t width, const Routing& routing);

// Each choice's element of a tensor that has one number for each expert, as [rows, chosen, 1].
Tensor OfChosen(const Weights& tensor, const Routing& routing);

// Operations that depend on a row's position in its sequence.

Tensor Rope(Tensor heads, const RopeConfig& rope);

// Each row's factors[position / period], as [rows, 1].
Tensor ByPosition(const Weights& w, const std::vector<float>& factors, int64_t period);

// Stores each row's keys and values.
void WriteKv(LayerCache cache, Tensor k, Tensor v);

// Attends from q with the layer's scale, cap and window, to its own cache or its kv_source's. An encoder's rows also
// see later keys, and so may an image's.
Tensor Attend(Tensor q, LayerCache cache);

// Reduces each sequence's rows to one.
Tensor Pool(Tensor x, Pooling pooling);

}  // namespace gemcut
