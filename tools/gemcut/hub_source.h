// Downloads a MODEL that is not a local path, with the frontend's checks and a progress bar.
#pragma once

#include <filesystem>
#include <string>

#include "runtime/platform/status.h"

namespace gemcut::cli {

enum class Need { kModel, kTextModel, kTokenizer, kDescription };

// The folder or GGUF file in Hugging Face's cache. If `text` names no repository, the error is that of a missing path.
absl::StatusOr<std::filesystem::path> Download(const std::string& text, Need need);

}  // namespace gemcut::cli
