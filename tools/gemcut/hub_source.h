// A MODEL argument that is no local path: its download, with the frontend's checks and the terminal's progress bar.
#pragma once

#include <filesystem>
#include <string>

#include "runtime/platform/status.h"

namespace gemcut::cli {

enum class Need { kModel, kTokenizer, kDescription };

// The folder or GGUF file in Hugging Face's cache. If `text` names no repository, the error is that of a missing path.
absl::StatusOr<std::filesystem::path> Download(const std::string& text, Need need);

}  // namespace gemcut::cli
