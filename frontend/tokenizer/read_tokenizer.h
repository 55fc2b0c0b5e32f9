// Turns a checkpoint's tokenizer, in whichever format, into the form that an artifact stores.
#pragma once

#include <string>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// Returns a tokenizer.fbs buffer, or an empty string if the checkpoint has no tokenizer.
// Uses only `checkpoint.gguf` and `checkpoint.path`. The same files give the same bytes.
absl::StatusOr<std::string> ReadTokenizer(const Checkpoint& checkpoint);

}  // namespace gemcut
