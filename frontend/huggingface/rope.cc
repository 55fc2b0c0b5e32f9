#include "frontend/huggingface/rope.h"

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

void RefusePartialRope(const Settings& settings) {
  if (settings.Number("partial_rotary_factor", 0, 1).value_or(1) != 1) settings.Refuse("a partial_rotary_factor");
}

double OriginalContext(const Settings& parameters, int64_t context_length) {
  return parameters.Number("original_max_position_embeddings", 1, kMaxContext).value_or(context_length);
}

void ReadLlama3(const Settings& parameters, int64_t context_length, RopeSpec& rope) {
  rope.factor = parameters.RequiredNumber("factor", kLeastScale, kMostScale);
  rope.band = {.low = parameters.RequiredNumber("low_freq_factor", kLeastScale, kMostScale),
               .high = parameters.RequiredNumber("high_freq_factor", kLeastScale, kMostScale),
               .original_context = OriginalContext(parameters, context_length)};
  if (rope.band->high <= rope.band->low) parameters.Reject("high_freq_factor is not above low_freq_factor");
}

void ReadYarn(const Settings& parameters, int64_t context_length, RopeSpec& rope) {
  const bool truncate = parameters.Flag("truncate").value_or(true);
  rope.band = {.low = parameters.Number("beta_slow", kLeastScale, kMostScale).value_or(1),
               .high = parameters.Number("beta_fast", kLeastScale, kMostScale).value_or(32),
               .original_context = OriginalContext(parameters, context_length),
               .ramp = truncate ? RopeSpec::Band::kByIntegerIndex : RopeSpec::Band::kByIndex};
  rope.factor = parameters.IsNull("factor") ? context_length / rope.band->original_context
                                            : parameters.RequiredNumber("factor", kLeastScale, kMostScale);
  const double mscale = parameters.Number("mscale", 0, kMostAmplitude).value_or(0);
  const double divisor_mscale = parameters.Number("mscale_all_dim", 0, kMostAmplitude).value_or(0);
  const double usual = mscale != 0 && divisor_mscale != 0
                           ? YarnAmplitude(rope.factor, mscale) / YarnAmplitude(rope.factor, divisor_mscale)
                           : YarnAmplitude(rope.factor);
  rope.amplitude = parameters.Number("attention_factor", 1 / kMostAmplitude, kMostAmplitude).value_or(usual);
}

// One object of parameters. Of what `rope` held before, only the base can outlast it.
void ReadParameters(const Settings& parameters, int64_t context_length, RopeSpec& rope) {
  if (parameters.Keys().empty()) return;
  if (parameters.Has("full_attention") || parameters.Has("sliding_attention")) {
    parameters.Refuse("RoPE parameters for each type of layer in a model that has one set");
  }
  rope = {.base = parameters.Number("rope_theta", 1, kMostScale).value_or(rope.base)};
  const std::string_view type_key = parameters.Has("type") && !parameters.Has("rope_type") ? "type" : "rope_type";
  if (parameters.Has("factor")) parameters.Require(type_key);  // Or the factor would be dropped unnoticed.
  const std::string type = parameters.Text(type_key).value_or("default");
  if (type == "linear") {
    rope.factor = parameters.RequiredNumber("factor", kLeastScale, kMostScale);
  } else if (type == "llama3") {
    ReadLlama3(parameters, context_length, rope);
  } else if (type == "yarn") {
    ReadYarn(parameters, context_length, rope);
  } else if (type == "proportional") {
    rope.factor = parameters.Number("factor", kLeastScale, kMostScale).value_or(1);
    rope.proportion = parameters.Number("partial_rotary_factor", 0, 1).value_or(1);
  } else if (type != "default") {
    parameters.Refuse(Cat("the RoPE type ", Quoted(type)));
  }
  if (type != "proportional") RefusePartialRope(parameters);
}

}  // namespace

Settings FlatRopeParameters(const Settings& text) {
  return text.Under(text.Has("rope_scaling") ? "rope_scaling" : "rope_parameters");
}

void ReadHfRope(const Settings& text, const Family& family, ModelSpec& spec) {
  RefusePartialRope(text);
  spec.rope.base = text.Number("rope_theta", 1, kMostScale).value_or(spec.rope.base);
  if (!family.dual_rope) return ReadParameters(FlatRopeParameters(text), spec.context_length, spec.rope);

  const Settings by_type = text.Under("rope_parameters");
  if (by_type.Has("rope_type") || by_type.Has("rope_theta")) {
    text.Reject("rope_parameters must be keyed by full_attention and sliding_attention");
  }
  ReadParameters(by_type.Under("full_attention"), spec.context_length, spec.rope);
  ReadParameters(text.Under("rope_scaling"), spec.context_length, spec.rope);
  RopeSpec& local = spec.sliding_rope.emplace();
  local.base = text.Number("rope_local_base_freq", 1, kMostScale).value_or(local.base);
  ReadParameters(by_type.Under("sliding_attention"), spec.context_length, local);
}

}  // namespace gemcut
