// RoPE in GGUF metadata.
#pragma once

#include "frontend/checkpoint/model_spec.h"

namespace gemcut {

// `model` holds the architecture's keys. Also reads the growth of queries, whose period is RoPE's original context.
void ReadGgufRope(const Settings& model, const Family& family, ModelSpec& spec);

}  // namespace gemcut
