// The keys that only Gemma 4 has, in config.json and in GGUF.
#pragma once

#include "frontend/checkpoint/family.h"

namespace gemcut::models::gemma4 {

std::vector<ConfigClass> ConfigClasses();

// The shapes that the config implies for the modules of the per-layer inputs, if it has them.
ShapeTable PerLayerShapes(const ModelConfig& c);

void ReadGgufKeys(const Settings& model, ModelSpec& spec);
void ReadGgufSlidingHeads(const Settings& model, ModelSpec& spec);  // The part of those that the assistant shares.

}  // namespace gemcut::models::gemma4
