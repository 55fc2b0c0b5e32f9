// A model's sizes and options, the same whichever file format stated them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

enum class Activation { kGeluTanh, kGeluErf, kSilu };

struct RopeConfig {
  std::vector<float> frequencies;  // head_dim / 2 of them, with any scaling applied. Empty for no rotation.
  bool adjacent_pairs = false;  // Pairs (2i, 2i + 1), as GGUF's llama orders its rows, and not (i, i + head_dim / 2).
  // For an image's patches: whether each pair turns with the patch's row, and not its column. Empty for text.
  std::vector<bool> by_grid_row = {};
  std::vector<float> order = {};  // The elements that a head is rearranged into first. Empty for none.
};

struct LayerConfig {
  int64_t query_heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t feed_forward_size = 0;
  int64_t window = 0;     // A query sees the keys that are fewer than this many positions away. 0 for all.
  float query_scale = 0;  // Multiplies the scores. It includes the square of YaRN's amplitude.
  float score_cap = 0;    // 0 for none.
  RopeConfig rope;
  bool keys_as_values = false;       // There is no v_proj: values start from k_proj's output.
  std::optional<int64_t> kv_source;  // The earlier layer whose keys and values this one reads, having none of its own.
  // For a sparse feed-forward: gates are zero up to this many standard deviations above their mean.
  std::optional<float> gate_cutoff = {};
};

struct ExpertConfig {
  int64_t count = 0;  // 0 for a dense model.
  int64_t chosen = 0;
  int64_t width = 0;
};

enum class Pooling { kMean, kFirst, kLast };

// How an encoder turns a text's hidden states into one vector.
struct EmbeddingConfig {
  Pooling pooling = Pooling::kMean;
  std::vector<int64_t> dense_sizes = {};  // The outputs of the linears "dense.0", "dense.1"... that follow pooling.
  bool normalize = true;
  std::map<std::string, std::string> prompts = {};  // By name, such as "query": text that goes before the input.
  std::string default_prompt = {};                  // One of those names, or empty.
  bool lacks_dense = false;  // The published model has linears after pooling, and these files leave them out.
  // A reranker is an encoder whose text is a query and a document, and whose vector is one score.
  schema::Score score = schema::Score::None;
};

// The options of an assistant: a draft model whose layers read its target's KV caches.
struct DraftConfig {
  int64_t target_hidden_size = 0;
  int64_t clusters = 0;  // Equal parts of the vocabulary. Only the top-k get logits. 0 scores every token.
  int64_t chosen_clusters = 0;
};

// The options of a tower: an encoder of images or sound, whose outputs are soft tokens for a text model.
struct TowerConfig {
  schema::TowerT processing;    // How media become its rows. It has no artifact yet.
  int64_t output_size = 0;      // The text model's width.
  int64_t positions = 0;        // The rows of each table of learned positions.
  float projector_epsilon = 0;  // Of the norms whose epsilon may differ from the layers'.
  Activation projector_activation = Activation::kGeluErf;
  bool standardizes = false;  // Its pooled rows are shifted and scaled by stored vectors.
  // From here on, only for sound.
  std::vector<int64_t> subsampling_channels = {};
  int64_t projection_size = 0;  // Of the rows that go to the projector.
  int64_t convolution_taps = 0;
  float residual_weight = 0;

  int64_t patch_values() const { return int64_t{3} * processing.image->patch_size * processing.image->patch_size; }
  int64_t cell_patches() const { return int64_t{processing.image->cell_size} * processing.image->cell_size; }
};

// The layers in which an image's soft tokens also attend to its later ones.
enum class ImageAttention { kCausal, kSlidingLayers, kAllLayers };

struct ModelConfig {
  std::string family;  // A Family::name. Mistral's is "llama".
  int64_t hidden_size = 0;
  int64_t vocab_size = 0;
  int64_t context_length = 0;
  float epsilon = 0;
  float gain_offset = 0;  // Added to every norm's stored gain: 1 for Gemma in safetensors.
  float logit_cap = 0;    // 0 for none.
  bool tied_head = false;
  Activation activation = Activation::kSilu;
  std::vector<LayerConfig> layers;
  int64_t per_layer_size = 0;  // The width of the embedding that a token has for each layer. 0 for none.
  int64_t laurel_rank = 0;     // Of the low-rank term beside attention. 0 for none.
  ExpertConfig experts;
  // At position p, queries are multiplied by query_growth[p / query_growth_period]. Empty for none.
  std::vector<float> query_growth;
  int64_t query_growth_period = 0;
  std::optional<EmbeddingConfig> embedding;  // Set for an encoder, whose attention is bidirectional.
  std::optional<DraftConfig> draft;  // For an assistant. Once it is attached, each kv_source is a layer of its target.
  std::optional<TowerConfig> tower;  // Set for a tower.
  std::optional<ImageAttention> soft_tokens;  // Set for a text model that has a tower.
  bool packed_qat = false;                    // Trained with its activations rounded to fixed steps.

  bool IsReranker() const { return embedding && embedding->score != schema::Score::None; }

  // The width of an encoder's vectors.
  int64_t EmbeddingSize() const {
    if (IsReranker()) return 1;
    return embedding && !embedding->dense_sizes.empty() ? embedding->dense_sizes.back() : hidden_size;
  }

  // How many logits a row gets.
  int64_t ScoredTokens() const {
    return draft && draft->clusters != 0 ? vocab_size / draft->clusters * draft->chosen_clusters : vocab_size;
  }
};

// How the checkpoint's publisher wants it sampled.
struct GenerationConfig {
  std::optional<float> temperature, top_p, min_p, repeat_penalty;
  std::optional<int32_t> top_k;
  std::vector<int32_t> stop_ids;
  std::vector<int32_t> suppressed_ids;
  std::optional<int32_t> repeat_window;  // How many tokens the repeat penalty looks back on. -1 for all.
};

}  // namespace gemcut
