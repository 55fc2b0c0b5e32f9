// The model that a GGUF file's metadata describes.
#pragma once

#include <vector>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Refuses an architecture that gemcut lacks.
absl::StatusOr<const Family*> ReadGgufFamily(const Settings& metadata);

// `rope_divisors` are the values of rope_freqs.weight, if there is one. The tensors decide vocab_size and tied_head.
absl::StatusOr<ModelConfig> ReadGgufConfig(const Settings& metadata, std::vector<float> rope_divisors);

}  // namespace gemcut
