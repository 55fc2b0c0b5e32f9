#include "frontend/gguf/config.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/model_spec.h"
#include "frontend/gguf/roles.h"

namespace gemcut {
namespace {

std::string ArchitectureOf(const Settings& metadata) { return metadata.Text("general.architecture").value_or(""); }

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

void ReadSizes(const Settings& model, ModelSpec& spec) {
  spec.hidden_size = model.RequiredInteger("embedding_length", 1, kMaxWidth);
  spec.layers = model.RequiredInteger("block_count", 1, kMaxLayers);
  spec.context_length = model.RequiredInteger("context_length", 1, kMaxContext);
  spec.query_heads = model.RequiredInteger("attention.head_count", 1, kMaxHeads);
  spec.head_dim = ReadGgufHeadSize(model, "", spec.hidden_size / spec.query_heads);
  spec.overrides.resize(spec.layers);
  model.Require("feed_forward_length");
  ReadLayerSizes(model, "feed_forward_length", kMaxWidth, &LayerOverride::feed_forward_size, spec);
  ReadLayerSizes(model, "attention.head_count_kv", kMaxHeads, &LayerOverride::kv_heads, spec);
}

void ReadExperts(const Settings& model, const Family& family, ModelSpec& spec) {
  spec.experts.count = model.Integer("expert_count", 0, kMaxExperts).value_or(0);
  if (spec.experts.count == 0) return;
  spec.experts.chosen = model.RequiredInteger("expert_used_count", 1, kMaxExperts);
  spec.experts.width = model.RequiredInteger(family.gguf.expert_width_key, 1, kMaxWidth);
}

// The default is the mean, as for a folder.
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
  if (spec.window == 0) {
    spec.sliding.assign(spec.layers, false);
  } else if (model.IsList(kPattern)) {
    spec.sliding = model.Flags(kPattern);
  } else {
    spec.sliding = SlidingPattern(spec.layers, model.Integer(kPattern, 0, kMaxLayers).value_or(family.global_period));
  }
}

// Ollama's converter spells RoPE scaling in keys of its own, or omits it and writes global.freq_base. The second form
// is safe for an encoder, as none is scaled. A file with a tower inside is of a model whose scaling is known.
absl::Status CheckNotOllamasRope(const Settings& model, const Family& family) {
  if (HasTowerInside(model)) return absl::OkStatus();
  const Settings rope = model.Under("rope");
  const bool omits_scaling = rope.Has("global.freq_base") && !rope.Has("freq_base") && !family.encoder;
  const bool has_own_keys = rope.Has("scaling.beta_fast") || rope.Has("scaling.mscale") || rope.Has("scaling_beta");
  return omits_scaling || has_own_keys ? OllamaLayout(rope.path(), "Ollama's own RoPE keys") : absl::OkStatus();
}

void ReadScores(const Settings& model, ModelSpec& spec) {
  if (const auto scale = model.Number("attention.scale", kLeastScale, kMostScale)) {
    spec.query_scalar = 1 / (*scale * *scale);
  }
  spec.score_cap = model.Number("attn_logit_softcapping", 0, kMostScale).value_or(spec.score_cap);
}

void ReadYarn(const Settings& scaling, int64_t original_context, RopeSpec& rope) {
  const bool truncate = scaling.Flag("yarn_truncate").value_or(true);
  const auto key = [&](const char* usual, const char* ollamas) { return scaling.Has(usual) ? usual : ollamas; };
  rope.band = {.low = scaling.Number(key("yarn_beta_slow", "beta_slow"), kLeastScale, kMostScale).value_or(1),
               .high = scaling.Number(key("yarn_beta_fast", "beta_fast"), kLeastScale, kMostScale).value_or(32),
               .original_context = static_cast<double>(original_context),
               .ramp = truncate ? RopeSpec::Band::kByIntegerIndex : RopeSpec::Band::kByIndex};
  const double mscale = scaling.Number("mscale", 0, kMostAmplitude).value_or(1);  // llama.cpp has no key for it.
  const double divisor_mscale =
      scaling.Number(key("yarn_log_multiplier", "mscale_all_dim"), 0, kMostAmplitude).value_or(0);
  const double usual = YarnAmplitude(rope.factor, mscale) / YarnAmplitude(rope.factor, divisor_mscale);
  rope.amplitude = scaling.Number("yarn_attn_factor", 1 / kMostAmplitude, kMostAmplitude).value_or(usual);
  if (scaling.Number("yarn_ext_factor", -1, kMostScale).value_or(1) != 1) scaling.Refuse("a YaRN extrapolation factor");
}

void ReadScaling(const Settings& rope, int64_t original_context, RopeSpec& spec) {
  if (rope.Number("scaling.attn_factor", 0, kMostScale).value_or(1) != 1) rope.Refuse("a RoPE attention factor");
  const std::string type = rope.Text("scaling.type").value_or("linear");
  if (type == "none" || type == "default" || type.empty()) return;
  if (type != "linear" && type != "yarn") return rope.Refuse(Cat("the RoPE type ", Quoted(type)));
  const std::string_view key = rope.Has("scaling.factor") ? "scaling.factor" : "scale_linear";
  const double factor = rope.Number(key, 0, kMostScale).value_or(0);
  if (factor >= kLeastScale) spec.factor = factor;  // Converters write 0 for none.
  if (type == "yarn") ReadYarn(rope.Under("scaling"), original_context, spec);
}

// Also reads how queries grow with position, because that period is RoPE's original context.
void ReadRope(const Settings& model, const Family& family, ModelSpec& spec) {
  const Settings rope = model.Under("rope");
  const bool by_ollama = rope.Has("global.freq_base") && !rope.Has("freq_base");
  spec.rope.base = rope.Number(by_ollama ? "global.freq_base" : "freq_base", 1, kMostScale).value_or(spec.rope.base);

  int64_t original_context = rope.Integer("scaling.original_context_length", 0, kMaxContext).value_or(0);
  if (original_context == 0) original_context = spec.context_length;
  ReadScaling(rope, original_context, spec.rope);
  const std::string_view growth = rope.Has("scaling_beta") ? "rope.scaling_beta" : "attention.temperature_scale";
  spec.growth = {.rate = model.Number(growth, 0, kMostAmplitude).value_or(0), .period = original_context};

  RopeSpec& local = spec.sliding_rope.emplace(family.dual_rope ? RopeSpec{} : spec.rope);
  local.base = rope.Number(by_ollama ? "local.freq_base" : "freq_base_swa", 1, kMostScale).value_or(local.base);
}

}  // namespace

bool HasTowerInside(const Settings& model) { return model.Has("vision.block_count"); }

int64_t ReadGgufHeadSize(const Settings& model, std::string_view suffix, int64_t usual) {
  const std::optional<int64_t> stated = model.Integer(Cat("attention.key_length", suffix), 1, kMaxHeadDim);
  const int64_t head_dim = stated.value_or(usual);
  for (const std::string& key : {Cat("attention.value_length", suffix), Cat("rope.dimension_count", suffix)}) {
    const int64_t size = model.Integer(key, 1, kMaxHeadDim).value_or(head_dim);
    if (size != head_dim) model.Refuse(Cat(key, " of ", size, " with heads of size ", head_dim));
  }
  return stated.value_or(0);
}

const Family* FindGgufFamily(const Settings& metadata, Families families) {
  const std::string name = ArchitectureOf(metadata);
  const Family* unconditional = nullptr;
  for (const Family& family : families) {
    for (const GgufArchitecture& architecture : family.gguf.architectures) {
      if (architecture.name != name) continue;
      if (architecture.condition == nullptr) {
        unconditional = &family;
      } else if (architecture.condition(metadata.Under(name))) {
        return &family;
      }
    }
  }
  return unconditional;
}

absl::StatusOr<const Family*> ReadGgufFamily(const Settings& metadata, Families families) {
  metadata.Require("general.architecture");
  const Family* family = FindGgufFamily(metadata, families);
  if (family == nullptr) metadata.Refuse(Cat("the architecture ", Quoted(ArchitectureOf(metadata))));
  if (metadata.Has("prism.hadamard.version")) metadata.Refuse("rotated weights (prism.hadamard)");
  RETURN_IF_ERROR(metadata.status());

  const Settings model = metadata.Under(ArchitectureOf(metadata));
  const bool has_experts = model.Integer("expert_count", 0, kMaxExperts).value_or(0) != 0;
  if (has_experts && family->gguf.expert_width_key.empty()) model.Refuse("a mixture of experts");
  if (model.Flag("attention.causal") == family->encoder) {
    model.Refuse(family->encoder ? "causal attention in an encoder" : "bidirectional attention");
  }
  RETURN_IF_ERROR(metadata.status());
  return family;
}

absl::StatusOr<ModelConfig> ReadGgufConfig(const Settings& metadata, const Family& family,
                                           std::vector<float> rope_divisors) {
  const Settings model = metadata.Under(ArchitectureOf(metadata));
  ModelSpec spec = family.gguf.defaults;
  spec.rope.divisors = std::move(rope_divisors);
  RETURN_IF_ERROR(CheckNotOllamasRope(model, family));
  ReadSizes(model, spec);
  if (family.rotary) ReadRope(model, family, spec);
  if (family.gguf.infer_defaults != nullptr) family.gguf.infer_defaults(metadata, spec);
  ReadWindows(model, family, spec);
  ReadExperts(model, family, spec);
  ReadScores(model, spec);
  if (!HasTowerInside(model)) model.Require(family.gguf.epsilon_key);  // Ollama omits Gemma 3's.
  spec.epsilon = model.Number(family.gguf.epsilon_key, 0, 1).value_or(spec.epsilon);
  spec.logit_cap = model.Number("final_logit_softcapping", 0, kMostScale).value_or(spec.logit_cap);
  const std::optional<std::string> activation = model.Text("hidden_activation");
  spec.activation = activation ? ActivationNamed(*activation, model) : family.activation;
  if (family.gguf.read_own_keys != nullptr) family.gguf.read_own_keys(model, spec);
  ASSIGN_OR_RETURN(ModelConfig config, Expand(family, std::move(spec), metadata));
  if (family.encoder) config.embedding->pooling = ReadPooling(model);
  RETURN_IF_ERROR(metadata.status());
  return config;
}

}  // namespace gemcut
