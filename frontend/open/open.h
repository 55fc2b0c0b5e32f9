// Opens a checkpoint in whichever format it has.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/family.h"

namespace gemcut {

// Reads the headers only. A checkpoint is untrusted: whatever is wrong with it is an error that names the file.
absl::StatusOr<Checkpoint> OpenCheckpoint(const std::filesystem::path& path, Families families,
                                          WeightValues values = WeightValues::kStored);

// Opens a checkpoint of any type, with no family. Its tensors have their names in the files, and its config has only
// the type, the width and the context, or 0 for one that is missing.
absl::StatusOr<Checkpoint> OpenTensors(const std::filesystem::path& path);

// Opens the assistant at `path`, checks that it suits `target`, and adds its tensors to the target's.
absl::Status AttachAssistant(const std::filesystem::path& path, Families families, Checkpoint& target);

// Adds the model's towers. `mmproj` is a GGUF file that has them, or empty for those that came with the model.
absl::Status AttachTowers(const std::filesystem::path& mmproj, Families families, Checkpoint& model);

}  // namespace gemcut
