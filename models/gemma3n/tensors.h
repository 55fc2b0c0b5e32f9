// Gives Gemma 3n's tensors the same form, whichever format they came in.
#pragma once

#include "frontend/checkpoint/family.h"

namespace gemcut::models::gemma3n {

absl::Status AdjustTensors(Checkpoint& checkpoint);

}  // namespace gemcut::models::gemma3n
