// A GGUF model that may be split over files named like NAME-00001-of-00003.gguf.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "frontend/gguf/gguf.h"

namespace gemcut {

// Opens every part, in order, given any one. The first holds the metadata. An unsplit file is its own only part.
absl::StatusOr<std::vector<std::shared_ptr<const GgufFile>>> OpenGgufParts(const std::filesystem::path& path);

// The file's name without its part number or ".gguf", which is the same for all parts of a model.
std::string GgufModelName(const std::filesystem::path& path);

}  // namespace gemcut
