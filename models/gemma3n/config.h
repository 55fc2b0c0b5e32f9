// The keys that only Gemma 3n has, in config.json and in GGUF.
#pragma once

#include "frontend/checkpoint/family.h"

namespace gemcut::models::gemma3n {

inline constexpr int kStreams = 4;  // Of AltUp.

ConfigClass TextClass();

void ReadGgufKeys(const Settings& model, ModelSpec& spec);

}  // namespace gemcut::models::gemma3n
