// Turns a checkpoint's tokenizer, in whichever format, into the form that an artifact stores.
#pragma once

#include <string>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// Returns a tokenizer.fbs buffer, or an empty string if the checkpoint has no tokenizer.
// It uses only the checkpoint's `path`, `gguf` and `family`, and the last two may be null. The result is deterministic.
absl::StatusOr<std::string> ReadTokenizer(const Checkpoint& checkpoint);

}  // namespace gemcut
