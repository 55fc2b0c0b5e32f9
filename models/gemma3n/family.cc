#include "models/gemma3n/config.h"
#include "models/gemma3n/tensors.h"
#include "models/gemma4/config.h"
#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::gemma3n {
namespace {

// Safetensors has a module for each inactive stream, and GGUF one stack for all three.
constexpr ModuleName kStreamProjections[] = {
    {"altup_projections.0", "altup_proj.0"}, {"altup_unembed_projections.0", "altup_unembd_proj.0"},
    {"altup_projections.1", "altup_proj.1"}, {"altup_unembed_projections.1", "altup_unembd_proj.1"},
    {"altup_projections.2", "altup_proj.2"}, {"altup_unembed_projections.2", "altup_unembd_proj.2"}};
constexpr ModuleName kStreamStacks[] = {{"altup_projections", "altup_proj"},
                                        {"altup_unembed_projections", "altup_unembd_proj"}};
constexpr ModuleName kAltUpModules[] = {{"altup.router_norm", "altup_router_norm"},
                                        {"altup.modality_router", "altup_router"},
                                        {"altup.prediction_coefs", "altup_predict_coef"},
                                        {"altup.correction_coefs", "altup_correct_coef"}};
constexpr ModuleName kLaurelModules[] = {{"laurel.linear_left", "laurel_l"},
                                         {"laurel.linear_right", "laurel_r"},
                                         {"laurel.post_laurel_norm", "laurel_post_norm"}};

ShapeTable OwnShapes(const ModelConfig& c) {
  const int64_t hidden = c.hidden_size;
  ShapeTable shapes = {{"altup_router_norm", {hidden}},
                       {"altup_router", {kStreams, hidden}},
                       {"altup_predict_coef", {kStreams * kStreams, kStreams}},
                       {"altup_correct_coef", {kStreams, kStreams}},
                       {"altup_correct_scale.weight", {hidden}},
                       {"laurel_l", {c.laurel_rank, hidden}},
                       {"laurel_r", {hidden, c.laurel_rank}},
                       {"laurel_post_norm", {hidden}}};
  for (const ModuleName& projection : kStreamProjections) shapes[projection.gguf] = {hidden, hidden};
  shapes.merge(gemma4::PerLayerShapes(c));
  return shapes;
}

}  // namespace

Family Describe() {
  Family family = gemma3::Describe();
  family.name = "gemma3n";
  family.title = "Gemma 3n";
  family.gain_offset = 0;
  family.global_period = 5;
  family.outer_modules = Join({kDecoderModules, kPerLayerTables, kStreamProjections, kStreamStacks});
  family.layer_modules = Join({family.layer_modules, kPerLayerModules, kAltUpModules, kLaurelModules});
  family.layer_parameters = {{"altup.correct_output_scale", "altup_correct_scale.weight"}};
  family.adjust_tensors = AdjustTensors;
  family.hf = {.classes = {TextClass()}, .wrappers = {{"gemma3n", "gemma3n_text"}}, .own_shapes = OwnShapes};
  // The first files state no logit cap.
  family.gguf = {.architectures = {{"gemma3n"}},
                 .defaults = {.query_scalar = 1, .logit_cap = 30, .rope = {.base = 1e6}},
                 .read_own_keys = ReadGgufKeys,
                 .add_space_prefix = false};
  return family;
}

}  // namespace gemcut::models::gemma3n
