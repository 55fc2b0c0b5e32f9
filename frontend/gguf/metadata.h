// A GGUF file's metadata, read through the same checked getters as a JSON file.
#pragma once

#include "frontend/checkpoint/settings.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

// `file` must outlive the result.
Settings MetadataOf(const GgufFile& file);

}  // namespace gemcut
