#include "frontend/gguf/config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/model_spec.h"
#include "frontend/gguf/roles.h"
#include "frontend/gguf/rope.h"

namespace gemcut {
namespace {

struct Architecture {
  std::string_view name;
  const Family* family;
  ModelSpec defaults;
  // GGUF has no key for query_pre_attn_scalar. It is the head size, except at this depth, which is the 27B model's.
  int64_t layers_of_27b = 0;
  std::string_view epsilon_key = "attention.layer_norm_rms_epsilon";
};

const Architecture kArchitectures[] = {
    {.name = "gemma", .family = &kGemma},
    {.name = "gemma2",
     .family = &kGemma2,
     .defaults = {.window = 4096, .score_cap = 50, .logit_cap = 30},
     .layers_of_27b = 46},
    {.name = "gemma3", .family = &kGemma3, .layers_of_27b = 62},
    {.name = "gemma4", .family = &kGemma4, .defaults = {.query_scalar = 1}},
    {.name = "gemma4-assistant", .family = &kGemma4Assistant, .defaults = {.query_scalar = 1}},
    {.name = "llama", .family = &kLlama, .defaults = {.adjacent_pairs = true}},
    {.name = "mistral3", .family = &kLlama, .defaults = {.adjacent_pairs = true}},
    {.name = "qwen2", .family = &kQwen2},
    {.name = "qwen3", .family = &kQwen3},
    {.name = "gpt2", .family = &kGpt2, .epsilon_key = "attention.layer_norm_epsilon"},
    {.name = "gemma-embedding", .family = &kEmbeddingGemma},
    {.name = "bert", .family = &kBert, .epsilon_key = "attention.layer_norm_epsilon"},
};

absl::StatusOr<const Architecture*> FindArchitecture(const Settings& metadata) {
  metadata.Require("general.architecture");
  const std::string name = metadata.Text("general.architecture").value_or("");
  const Architecture* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  if (found == std::end(kArchitectures)) metadata.Refuse(Cat("the architecture ", Quoted(name)));
  if (metadata.Has("prism.hadamard.version")) metadata.Refuse("rotated weights (prism.hadamard)");
  RETURN_IF_ERROR(metadata.status());
  return found;
}

// Mixtral's architecture is llama, and Ollama's EmbeddingGemma's is gemma3.
const Family& ReadFamily(const Settings& model, const Architecture& architecture) {
  const Family* family = architecture.family;
  const bool has_experts = model.Integer("expert_count", 0, kMaxExperts).value_or(0) != 0;
  const std::optional<bool> causal = model.Flag("attention.causal");
  if (family == &kLlama && has_experts) family = &kMixtral;
  if (family == &kGemma3 && causal == false) family = &kEmbeddingGemma;
  if (has_experts && family != &kMixtral && family != &kGemma4) model.Refuse("a mixture of experts");
  if (causal == family->encoder) model.Refuse(*causal ? "causal attention in an encoder" : "bidirectional attention");
  return *family;
}

// A size that is one number, or a list with one for each layer.
void ReadLayerSizes(const Settings& model, std::string_view key, int64_t most, int64_t LayerOverride::* size,
                    ModelSpec& spec) {
  const std::vector<int64_t> sizes =
      model.IsList(key) ? model.Integers(key) : std::vector(spec.layers, model.Integer(key, 1, most).value_or(0));
  const auto fits = [&](int64_t value) { return value >= 1 && value <= most; };
  if (model.IsList(key) && (std::ssize(sizes) != spec.layers || !std::ranges::all_of(sizes, fits))) {
    return model.Reject(Cat(key, " does not list a size from 1 to ", most, " for each of ", spec.layers, " layers"));
  }
  for (int64_t i = 0; i < spec.layers; ++i) spec.overrides[i].*size = sizes[i];
}

// The keys with `suffix` agree on the size, as gemcut has values as wide as keys and turns whole heads.
int64_t ReadHeadSize(const Settings& model, std::string_view suffix, int64_t usual) {
  const std::optional<int64_t> stated = model.Integer(Cat("attention.key_length", suffix), 1, kMaxHeadDim);
  const int64_t head_dim = stated.value_or(usual);
  for (const std::string& key : {Cat("attention.value_length", suffix), Cat("rope.dimension_count", suffix)}) {
    const int64_t size = model.Integer(key, 1, kMaxHeadDim).value_or(head_dim);
    if (size != head_dim) model.Refuse(Cat(key, " of ", size, " with heads of size ", head_dim));
  }
  return stated.value_or(0);
}

void ReadSizes(const Settings& model, ModelSpec& spec) {
  spec.hidden_size = model.RequiredInteger("embedding_length", 1, kMaxWidth);
  spec.layers = model.RequiredInteger("block_count", 1, kMaxLayers);
  spec.context_length = model.RequiredInteger("context_length", 1, kMaxContext);
  spec.query_heads = model.RequiredInteger("attention.head_count", 1, kMaxHeads);
  spec.head_dim = ReadHeadSize(model, "", spec.hidden_size / spec.query_heads);
  spec.overrides.resize(spec.layers);
  model.Require("feed_forward_length");
  ReadLayerSizes(model, "feed_forward_length", kMaxWidth, &LayerOverride::feed_forward_size, spec);
  ReadLayerSizes(model, "attention.head_count_kv", kMaxHeads, &LayerOverride::kv_heads, spec);
}

void ReadExperts(const Settings& model, const Family& family, ModelSpec& spec) {
  spec.experts.count = model.Integer("expert_count", 0, kMaxExperts).value_or(0);
  if (spec.experts.count == 0) return;
  spec.experts.chosen = model.RequiredInteger("expert_used_count", 1, kMaxExperts);
  spec.experts.width =
      model.RequiredInteger(&family == &kMixtral ? "feed_forward_length" : "expert_feed_forward_length", 1, kMaxWidth);
}

void ReadGemma4(const Settings& model, const Family& family, ModelSpec& spec) {
  if (&family == &kGemma4Assistant) {
    spec.draft = {.target_hidden_size = model.RequiredInteger("embedding_length_out", 1, kMaxWidth)};
  } else {
    spec.shared_kv_layers = model.Integer("attention.shared_kv_layers", 0, spec.layers).value_or(0);
    spec.per_layer_size = model.Integer("embedding_length_per_layer_input", 0, kMaxHeadDim).value_or(0);
  }
  model.Require("attention.key_length_swa");
  const int64_t sliding_head_dim = ReadHeadSize(model, "_swa", spec.head_dim);
  for (size_t i = 0; i < std::min(spec.sliding.size(), spec.overrides.size()); ++i) {
    if (spec.sliding[i]) spec.overrides[i].head_dim = sliding_head_dim;
  }
}

// A file that states none gets the mean, as a folder does.
Pooling ReadPooling(const Settings& model) {
  constexpr int64_t kFirst = 2, kLast = 3, kRank = 4;
  const int64_t type = model.Integer("pooling_type", 0, kMaxWidth).value_or(0);
  if (type >= kRank)
    model.Refuse(type == kRank ? "the head of a reranker or classifier" : Cat("the pooling type ", type));
  return type == kFirst ? Pooling::kFirst : type == kLast ? Pooling::kLast : Pooling::kMean;
}

void ReadWindows(const Settings& model, const Family& family, ModelSpec& spec) {
  constexpr std::string_view kPattern = "attention.sliding_window_pattern";
  spec.window = model.Integer("attention.sliding_window", 0, kMaxContext).value_or(spec.window);
  // Qwen's configs state a window that is switched off, so one counts only if the file says which layers have it.
  if ((&family == &kQwen2 || &family == &kQwen3) && !model.Has(kPattern)) spec.window = 0;
  if (spec.window == 0) {
    spec.sliding.assign(spec.layers, false);
  } else if (model.IsList(kPattern)) {
    spec.sliding = model.Flags(kPattern);
  } else {
    spec.sliding = SlidingPattern(spec.layers, model.Integer(kPattern, 0, kMaxLayers).value_or(family.global_period));
  }
}

// llama.cpp's converter leaves out the window of Mistral 7B v0.1, which its fine-tunes, such as OpenChat 3.5 and
// Zephyr, share. Later Mistrals and Llama 3 have the same sizes and no window, but a higher base for RoPE.
bool IsFirstMistral(const Settings& metadata, const ModelSpec& spec) {
  if (spec.rope.base != 1e4 || spec.rope.factor != 1 || !spec.rope.divisors.empty()) return false;
  const LayerOverride& layer = spec.overrides.front();
  const bool has_its_sizes = spec.layers == 32 && spec.hidden_size == 4096 && spec.query_heads == 32 &&
                             layer.kv_heads == 8 && layer.feed_forward_size == 14336;
  // Its pruned and stacked offspring have other sizes.
  std::string name = absl::AsciiStrToLower(metadata.Text("general.name").value_or(""));
  std::erase_if(name, std::not_fn(absl::ascii_isalnum));
  const auto says = [&](const char* part) { return absl::StrContains(name, part); };
  return has_its_sizes || (says("mistral7b") && says("v01")) || says("openchat35");
}

// Ollama's converter has keys of its own for scaling, and leaves out Gemma 3's. EmbeddingGemma has none.
absl::Status CheckNotOllamasRope(const Settings& rope, const Family& family) {
  const bool is_its_gemma = rope.Has("global.freq_base") && !rope.Has("freq_base") && !family.encoder;
  const bool is_its_mistral = rope.Has("scaling.beta_fast") || rope.Has("scaling.mscale") || rope.Has("scaling_beta");
  return is_its_gemma || is_its_mistral ? OllamaLayout(rope.path(), "Ollama's own RoPE keys") : absl::OkStatus();
}

void ReadScores(const Settings& model, const Architecture& architecture, ModelSpec& spec) {
  if (spec.layers == architecture.layers_of_27b) {
    spec.query_scalar = static_cast<double>(spec.hidden_size) / spec.query_heads;
  }
  if (const auto scale = model.Number("attention.scale", kLeastScale, kMostScale)) {
    spec.query_scalar = 1 / (*scale * *scale);
  }
  spec.score_cap = model.Number("attn_logit_softcapping", 0, kMostScale).value_or(spec.score_cap);
}

}  // namespace

absl::StatusOr<const Family*> ReadGgufFamily(const Settings& metadata) {
  ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(metadata));
  const Family& family = ReadFamily(metadata.Under(architecture->name), *architecture);
  RETURN_IF_ERROR(metadata.status());
  return &family;
}

absl::StatusOr<ModelConfig> ReadGgufConfig(const Settings& metadata, std::vector<float> rope_divisors) {
  ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(metadata));
  const Settings model = metadata.Under(architecture->name);
  const Family& family = ReadFamily(model, *architecture);
  ModelSpec spec = architecture->defaults;
  spec.rope.divisors = std::move(rope_divisors);
  RETURN_IF_ERROR(CheckNotOllamasRope(model.Under("rope"), family));
  ReadSizes(model, spec);
  if (family.rotary) ReadGgufRope(model, family, spec);
  if (&family == &kLlama && IsFirstMistral(metadata, spec)) spec.window = 4096;
  ReadWindows(model, family, spec);
  ReadExperts(model, family, spec);
  if (&family == &kGemma4 || &family == &kGemma4Assistant) ReadGemma4(model, family, spec);
  ReadScores(model, *architecture, spec);
  spec.epsilon = model.RequiredNumber(architecture->epsilon_key, 0, 1);
  spec.logit_cap = model.Number("final_logit_softcapping", 0, kMostScale).value_or(spec.logit_cap);
  const std::optional<std::string> activation = model.Text("hidden_activation");
  spec.activation = activation ? ActivationNamed(*activation, model) : family.activation;
  ASSIGN_OR_RETURN(ModelConfig config, Expand(family, std::move(spec), metadata));
  if (family.encoder) config.embedding->pooling = ReadPooling(model);
  RETURN_IF_ERROR(metadata.status());
  return config;
}

}  // namespace gemcut
