// RoPE in config.json: rope_theta with rope_scaling in the old form, and rope_parameters in the new.
#pragma once

#include "frontend/checkpoint/model_spec.h"

namespace gemcut {

// Replaces the class's defaults in `spec` by what `text` states.
void ReadHfRope(const Settings& text, const Family& family, ModelSpec& spec);

// The object that holds the parameters of a model with one set of them.
Settings FlatRopeParameters(const Settings& text);

}  // namespace gemcut
