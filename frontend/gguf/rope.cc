#include "frontend/gguf/rope.h"

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

void ReadYarn(const Settings& scaling, int64_t original_context, RopeSpec& rope) {
  const bool truncate = scaling.Flag("yarn_truncate").value_or(true);
  rope.band = {.low = scaling.Number("yarn_beta_slow", kLeastScale, kMostScale).value_or(1),
               .high = scaling.Number("yarn_beta_fast", kLeastScale, kMostScale).value_or(32),
               .original_context = static_cast<double>(original_context),
               .ramp = truncate ? RopeSpec::Band::kByIntegerIndex : RopeSpec::Band::kByIndex};
  // This is mscale_all_dim. GGUF has no key for mscale, which is taken as 1.
  const double divisor_mscale = scaling.Number("yarn_log_multiplier", 0, kMostAmplitude).value_or(0);
  const double usual = YarnAmplitude(rope.factor) / YarnAmplitude(rope.factor, divisor_mscale);
  rope.amplitude = scaling.Number("yarn_attn_factor", 1 / kMostAmplitude, kMostAmplitude).value_or(usual);
  if (scaling.Number("yarn_ext_factor", -1, kMostScale).value_or(1) != 1) scaling.Refuse("a YaRN extrapolation factor");
}

void ReadScaling(const Settings& rope, int64_t original_context, RopeSpec& spec) {
  if (rope.Number("scaling.attn_factor", 0, kMostScale).value_or(1) != 1) rope.Refuse("a RoPE attention factor");
  const std::string type = rope.Text("scaling.type").value_or("linear");
  if (type == "none") return;
  if (type != "linear" && type != "yarn") return rope.Refuse(Cat("the RoPE type ", Quoted(type)));
  const std::string_view key = rope.Has("scaling.factor") ? "scaling.factor" : "scale_linear";
  const double factor = rope.Number(key, 0, kMostScale).value_or(0);
  if (factor >= kLeastScale) spec.factor = factor;  // Converters write 0 for none.
  if (type == "yarn") ReadYarn(rope.Under("scaling"), original_context, spec);
}

}  // namespace

void ReadGgufRope(const Settings& model, const Family& family, ModelSpec& spec) {
  const Settings rope = model.Under("rope");
  const bool by_ollama = rope.Has("global.freq_base") && !rope.Has("freq_base");
  spec.rope.base = rope.Number(by_ollama ? "global.freq_base" : "freq_base", 1, kMostScale).value_or(spec.rope.base);

  int64_t original_context = rope.Integer("scaling.original_context_length", 0, kMaxContext).value_or(0);
  if (original_context == 0) original_context = spec.context_length;
  ReadScaling(rope, original_context, spec.rope);
  spec.growth = {.rate = model.Number("attention.temperature_scale", 0, kMostAmplitude).value_or(0),
                 .period = original_context};

  RopeSpec& local = spec.sliding_rope.emplace(family.dual_rope ? RopeSpec{} : spec.rope);
  local.base = rope.Number(by_ollama ? "local.freq_base" : "freq_base_swa", 1, kMostScale).value_or(local.base);
}

}  // namespace gemcut
