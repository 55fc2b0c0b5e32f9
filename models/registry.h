// The families that gemcut runs.
#pragma once

#include "frontend/checkpoint/family.h"

// Each line names a folder and its namespace. There, family.cc defines Describe() and model.cc defines Forward(). The
// list is a macro because the two go into different libraries: Forward() needs MLIR, and reading a checkpoint does not.
#define GEMCUT_FAMILIES(MODEL, ASSISTANT) \
  MODEL(bert)                             \
  MODEL(embeddinggemma)                   \
  MODEL(gemma)                            \
  MODEL(gemma2)                           \
  MODEL(gemma3)                           \
  MODEL(gemma3n)                          \
  MODEL(gemma4)                           \
  ASSISTANT(gemma4_assistant)             \
  MODEL(gpt2)                             \
  MODEL(llama)                            \
  MODEL(mixtral)                          \
  MODEL(qwen2)                            \
  MODEL(qwen3)

// The same for towers, whose model.cc defines Stages().
#define GEMCUT_TOWERS(TOWER)   \
  TOWER(gemma3_vision)         \
  TOWER(gemma4_audio)          \
  TOWER(gemma4_unified_audio)  \
  TOWER(gemma4_unified_vision) \
  TOWER(gemma4_vision)         \
  TOWER(pixtral)               \
  TOWER(smolvlm_vision)

namespace gemcut::models {

#define GEMCUT_DECLARE_FAMILY(name) \
  namespace name {                  \
  Family Describe();                \
  }
GEMCUT_FAMILIES(GEMCUT_DECLARE_FAMILY, GEMCUT_DECLARE_FAMILY)
GEMCUT_TOWERS(GEMCUT_DECLARE_FAMILY)

Families Registry();

}  // namespace gemcut::models
