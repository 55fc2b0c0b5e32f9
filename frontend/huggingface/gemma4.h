// The keys of config.json that only Gemma 4 has.
#pragma once

#include "frontend/checkpoint/model_spec.h"

namespace gemcut {

// Both follow the keys that all classes share, and rely on them.
void ReadGemma4Unified(const Settings& text, ModelSpec& spec);  // Layers of two sizes, and shared keys and values.
void ReadGemma4(const Settings& text, ModelSpec& spec);         // Those, per-layer embeddings and experts.

// The keys beside an assistant's text_config. Takes from `spec` what an assistant's layers lack.
DraftConfig ReadGemma4Assistant(const Settings& file, ModelSpec& spec);

}  // namespace gemcut
