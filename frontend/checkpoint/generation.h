// A publisher's settings for sampling and stopping. Token ids outside the vocabulary, which mean "none", are dropped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Gemma 4 opens a tool's response to hand over its turn.
inline constexpr std::string_view kGemma4StopTokens[] = {"<eos>", "<turn|>", "<|tool_response>"};

// `path` is the folder's generation_config.json, which may be absent. `eos_ids` are those of its config.json.
absl::StatusOr<GenerationConfig> ReadHfGeneration(const std::filesystem::path& path,
                                                  const std::vector<int64_t>& eos_ids, const ModelConfig& model);

absl::StatusOr<GenerationConfig> ReadGgufGeneration(const GgufFile& file, const ModelConfig& model);

}  // namespace gemcut
