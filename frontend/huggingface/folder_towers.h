// The towers in a Hugging Face folder.
#pragma once

#include "frontend/checkpoint/family.h"

namespace gemcut {

// Adds those that the folder's config describes. One that cannot be read is left out, with the reason.
absl::Status AttachFolderTowers(Families families, Checkpoint& model);

}  // namespace gemcut
