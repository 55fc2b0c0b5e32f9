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
  Settings text;                 // The part of the file that describes the text model.
  int64_t usual_vocab_size = 0;  // The default, if `text` states no vocab_size.
};

absl::StatusOr<HfConfig> ReadHfConfig(const Settings& file, Families families);

}  // namespace gemcut
