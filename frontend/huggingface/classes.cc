#include "frontend/huggingface/classes.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/huggingface/gemma4.h"
#include "frontend/huggingface/rope.h"

namespace gemcut {
namespace {

void ReadMixtral(const Settings& text, ModelSpec& spec) {
  const std::string_view count_key = text.Has("num_experts") ? "num_experts" : "num_local_experts";
  spec.experts = {.count = text.Integer(count_key, 1, kMaxExperts).value_or(8),
                  .chosen = text.Integer("num_experts_per_tok", 1, kMaxExperts).value_or(2),
                  .width = spec.feed_forward_size};
}

void ReadMinistral3(const Settings& text, ModelSpec& spec) {
  const Settings rope = FlatRopeParameters(text);
  if (rope.Keys().empty()) {  // The class has no default for any one parameter, but it has for the whole set.
    spec.rope = {.base = 1e6, .factor = 16, .band = RopeSpec::Band{1, 32, 16384, RopeSpec::Band::kByWholeIndex}};
    spec.growth = {.rate = 0.1, .period = 16384};
    return;
  }
  spec.growth = {
      .rate = rope.Number("llama_4_scaling_beta", 0, kMostAmplitude).value_or(0),
      .period = rope.Integer("original_max_position_embeddings", 1, kMaxContext).value_or(spec.context_length),
  };
}

void ReadGpt2(const Settings& text, ModelSpec& spec) {
  if (text.Flag("scale_attn_weights") == false) spec.query_scalar = 1;
  spec.scale_by_depth = text.Flag("scale_attn_by_inverse_layer_idx").value_or(false);
}

void ReadBert(const Settings& text, ModelSpec&) {
  const std::string positions = text.Text("position_embedding_type").value_or("absolute");
  if (positions != "absolute") text.Refuse(Cat("the position embedding type ", Quoted(positions)));
  if (text.Flag("is_decoder") == true) text.Refuse("BERT as a decoder");
}

// clang-format off
ModelSpec Gemma4Defaults(int64_t context_length, int64_t window) {
  return {.hidden_size = 2304, .layers = 30, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
          .head_dim = 256, .context_length = context_length, .window = window, .tied_head = true,
          .rope = {.base = 1e6, .proportion = 0.25}};
}

ModelSpec QwenDefaults(int64_t head_dim) {
  return {.hidden_size = 4096, .layers = 32, .feed_forward_size = 22016, .query_heads = 32, .kv_heads = 32,
          .head_dim = head_dim, .context_length = 32768, .window = 4096};
}

const ModelSpec kMistralDefaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 14336, .query_heads = 32,
                                    .kv_heads = 8, .context_length = 131072, .window = 4096};

const ConfigClass kClasses[] = {
    {.model_type = "gemma", .family = &kGemma, .vocab_size = 256000, .eos_id = 1,
     .defaults = {.hidden_size = 3072, .layers = 28, .feed_forward_size = 24576, .query_heads = 16, .kv_heads = 16,
                  .head_dim = 256, .context_length = 8192, .tied_head = true}},
    {.model_type = "gemma2", .family = &kGemma2, .vocab_size = 256000, .eos_id = 1, .windows = Windows::kByType,
     .defaults = {.hidden_size = 2304, .layers = 26, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                  .head_dim = 256, .context_length = 8192, .window = 4096, .query_scalar = 256, .score_cap = 50,
                  .logit_cap = 30, .tied_head = true},
     .keys = {.activation = "hidden_activation"}},
    {.model_type = "gemma3_text", .family = &kGemma3, .vocab_size = 262208, .eos_id = 1, .windows = Windows::kByType,
     .defaults = {.hidden_size = 2304, .layers = 26, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                  .head_dim = 256, .context_length = 131072, .window = 4096, .query_scalar = 256, .tied_head = true,
                  .rope = {.base = 1e6}},
     .keys = {.activation = "hidden_activation"}},
    {.model_type = "gemma4_text", .family = &kGemma4, .vocab_size = 262144, .eos_id = 1, .windows = Windows::kByType,
     .defaults = Gemma4Defaults(/*context_length=*/131072, /*window=*/512),
     .keys = {.activation = "hidden_activation"}, .read_own_keys = ReadGemma4},
    {.model_type = "gemma4_unified_text", .family = &kGemma4, .vocab_size = 262144, .eos_id = 1,
     .windows = Windows::kByType, .defaults = Gemma4Defaults(/*context_length=*/262144, /*window=*/1024),
     .keys = {.activation = "hidden_activation"}, .read_own_keys = ReadGemma4Unified},
    {.model_type = "llama", .family = &kLlama, .eos_id = 2,
     .defaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 11008, .query_heads = 32,
                  .context_length = 2048}},
    {.model_type = "mistral", .family = &kLlama, .eos_id = 2, .windows = Windows::kByType,
     .defaults = kMistralDefaults},
    {.model_type = "ministral", .family = &kLlama, .eos_id = 2, .windows = Windows::kByType,
     .defaults = kMistralDefaults},
    {.model_type = "ministral3", .family = &kLlama, .vocab_size = 131072, .eos_id = 2, .windows = Windows::kEveryLayer,
     .defaults = {.hidden_size = 4096, .layers = 34, .feed_forward_size = 14336, .query_heads = 32, .kv_heads = 8,
                  .head_dim = 128, .context_length = 262144, .epsilon = 1e-5},
     .read_own_keys = ReadMinistral3},
    {.model_type = "mixtral", .family = &kMixtral, .eos_id = 2, .windows = Windows::kEveryLayer,
     .defaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 14336, .query_heads = 32, .kv_heads = 8,
                  .context_length = 131072, .epsilon = 1e-5, .rope = {.base = 1e6}},
     .read_own_keys = ReadMixtral},
    {.model_type = "qwen2", .family = &kQwen2, .vocab_size = 151936, .windows = Windows::kOptIn,
     .defaults = QwenDefaults(/*head_dim=*/0)},
    {.model_type = "qwen3", .family = &kQwen3, .vocab_size = 151936, .windows = Windows::kOptIn,
     .defaults = QwenDefaults(/*head_dim=*/128)},
    {.model_type = "gpt2", .family = &kGpt2, .vocab_size = 50257, .eos_id = 50256,
     .defaults = {.hidden_size = 768, .layers = 12, .query_heads = 12, .context_length = 1024, .epsilon = 1e-5,
                  .tied_head = true},
     .keys = {.hidden_size = "n_embd", .layers = "n_layer", .feed_forward_size = "n_inner", .query_heads = "n_head",
              .kv_heads = "", .head_dim = "", .context_length = "n_positions", .epsilon = "layer_norm_epsilon",
              .activation = "activation_function"},
     .read_own_keys = ReadGpt2},
    {.model_type = "bert", .family = &kBert, .vocab_size = 30522,
     .defaults = {.hidden_size = 768, .layers = 12, .feed_forward_size = 3072, .query_heads = 12,
                  .context_length = 512, .epsilon = 1e-12, .tied_head = true},
     .keys = {.kv_heads = "", .head_dim = "", .epsilon = "layer_norm_eps"}, .read_own_keys = ReadBert},
};
// clang-format on

struct Wrapper {
  std::string_view model_type, text_type;
};
constexpr Wrapper kWrappers[] = {{"gemma3", "gemma3_text"},
                                 {"gemma4", "gemma4_text"},
                                 {"gemma4_unified", "gemma4_unified_text"},
                                 {"gemma4_assistant", "gemma4_text"},
                                 {"gemma4_unified_assistant", "gemma4_unified_text"},
                                 {"mistral3", "mistral"}};

}  // namespace

const ConfigClass* FindConfigClass(std::string_view model_type) {
  const ConfigClass* found = std::ranges::find(kClasses, model_type, &ConfigClass::model_type);
  return found == std::end(kClasses) ? nullptr : found;
}

std::string_view WrappedType(std::string_view model_type) {
  const Wrapper* found = std::ranges::find(kWrappers, model_type, &Wrapper::model_type);
  return found == std::end(kWrappers) ? "" : found->text_type;
}

}  // namespace gemcut
