// The towers of a GGUF model: inside its file, as Ollama has them, or in a projector file (mmproj).
#pragma once

#include <filesystem>

#include "frontend/checkpoint/family.h"

namespace gemcut {

// A file that `mmproj` names must suit the model. If it is empty, the towers are those inside the model's file, or else
// those of the best mmproj beside it, and one that cannot be read is left out, with the reason.
absl::Status AttachGgufTowers(const std::filesystem::path& mmproj, Families families, Checkpoint& model);

}  // namespace gemcut
