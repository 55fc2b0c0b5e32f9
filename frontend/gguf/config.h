// The model that a GGUF file's metadata describes.
#pragma once

#include <vector>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Returns null if no family has the file's architecture.
const Family* FindGgufFamily(const Settings& metadata, Families families);

// Refuses an architecture that no family has, and features that the family lacks.
absl::StatusOr<const Family*> ReadGgufFamily(const Settings& metadata, Families families);

// `rope_divisors` are the values of rope_freqs.weight, if there is one. The tensors decide vocab_size and tied_head.
absl::StatusOr<ModelConfig> ReadGgufConfig(const Settings& metadata, const Family& family,
                                           std::vector<float> rope_divisors);

// Whether the keys under a file's architecture describe a vision tower too, as only Ollama's do.
bool HasTowerInside(const Settings& model);

// Reads attention.key_length with `suffix`, or returns 0 if it is absent, in which case the size is `usual`. The sizes
// of values and of RoPE must equal it.
int64_t ReadGgufHeadSize(const Settings& model, std::string_view suffix, int64_t usual);

}  // namespace gemcut
