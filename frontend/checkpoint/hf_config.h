// The config.json of a Hugging Face folder.
#pragma once

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

struct HfConfig {
  const Family* family = nullptr;
  ModelConfig model;  // With no vocab_size, which the embedding tensor decides.
  std::vector<int64_t> eos_ids;
};

absl::StatusOr<HfConfig> ReadHfConfig(const Settings& file);

}  // namespace gemcut
