#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/huggingface/rope.h"
#include "models/module_names.h"

namespace gemcut::models::llama {
namespace {

void ReadMinistral3(const Settings& text, ModelSpec& spec) {
  const Settings rope = FlatRopeParameters(text);
  if (rope.Keys().empty()) {  // The class has a default for the whole set of parameters, but none for any single one.
    spec.rope = {.base = 1e6, .factor = 16, .band = RopeSpec::Band{1, 32, 16384, RopeSpec::Band::kByIntegerIndex}};
    spec.growth = {.rate = 0.1, .period = 16384};
    return;
  }
  spec.growth = {
      .rate = rope.Number("llama_4_scaling_beta", 0, kMostAmplitude).value_or(0),
      .period = rope.Integer("original_max_position_embeddings", 1, kMaxContext).value_or(spec.context_length),
  };
}

// llama.cpp's converter omits the window of Mistral 7B v0.1, which fine-tunes such as OpenChat 3.5 and Zephyr share.
// Later Mistrals and Llama 3 have the same sizes and no window, but a higher RoPE base.
void InferFirstMistralWindow(const Settings& metadata, ModelSpec& spec) {
  if (spec.rope.base != 1e4 || spec.rope.factor != 1 || !spec.rope.divisors.empty()) return;
  const LayerOverride& layer = spec.overrides.front();
  const bool has_its_sizes = spec.layers == 32 && spec.hidden_size == 4096 && spec.query_heads == 32 &&
                             layer.kv_heads == 8 && layer.feed_forward_size == 14336;
  // Models that were pruned or stacked from it have other sizes, so the name counts too.
  std::string name = absl::AsciiStrToLower(metadata.Text("general.name").value_or(""));
  std::erase_if(name, std::not_fn(absl::ascii_isalnum));
  const auto says = [&](const char* part) { return absl::StrContains(name, part); };
  if (has_its_sizes || (says("mistral7b") && says("v01")) || says("openchat35")) spec.window = 4096;
}

}  // namespace

Family Describe() {
  Family family = {.name = "llama", .title = "Llama"};
  family.outer_modules = Join({kDecoderModules});
  family.layer_modules = Join({kPreNorms, kAttentionModules, kFeedForwardModules});
  // clang-format off
  const ModelSpec mistral = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 14336, .query_heads = 32,
                             .kv_heads = 8, .context_length = 131072, .window = 4096};
  family.hf.classes = {
      {.model_type = "llama", .eos_id = 2,
       .defaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 11008, .query_heads = 32,
                    .context_length = 2048}},
      {.model_type = "mistral", .eos_id = 2, .windows = Windows::kByType, .defaults = mistral},
      {.model_type = "ministral", .eos_id = 2, .windows = Windows::kByType, .defaults = mistral},
      {.model_type = "ministral3", .vocab_size = 131072, .eos_id = 2, .windows = Windows::kEveryLayer,
       .defaults = {.hidden_size = 4096, .layers = 34, .feed_forward_size = 14336, .query_heads = 32, .kv_heads = 8,
                    .head_dim = 128, .context_length = 262144, .epsilon = 1e-5},
       .read_own_keys = ReadMinistral3}};
  // clang-format on
  family.hf.wrappers = {{"mistral3", "mistral"}, {"idefics3", "llama"}, {"smolvlm", "llama"}};
  family.gguf = {.architectures = {{"llama"}, {"mistral3"}},
                 .defaults = {.adjacent_pairs = true},
                 .infer_defaults = InferFirstMistralWindow};
  return family;
}

}  // namespace gemcut::models::llama
