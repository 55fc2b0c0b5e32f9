// A publisher's settings for sampling and stopping. Token ids outside the vocabulary, which mean "none", are dropped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Both add `stop_ids` to those that they read. `path` is the folder's generation_config.json, which may be absent.
absl::StatusOr<GenerationConfig> ReadHfGeneration(const std::filesystem::path& path,
                                                  const std::vector<int64_t>& stop_ids, int64_t vocab_size);
absl::StatusOr<GenerationConfig> ReadGgufGeneration(const Settings& metadata, const std::vector<int64_t>& stop_ids,
                                                    int64_t vocab_size);

}  // namespace gemcut
