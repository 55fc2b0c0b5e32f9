// Reads text as people save it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/saved_text.h"

namespace gemcut::cli {

// Decodes a file, or standard input if `path` is "-".
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, LineEnds line_ends = LineEnds::kLineFeed);

// The text of a file that holds a chat template which can be parsed. A name that is no file's stays a name.
absl::StatusOr<std::string> ReadTemplateSource(const std::string& path);

// Editors and `echo` end the last line, which is not meant as part of the text.
std::string WithoutLastLineEnd(std::string text);

// The value of --ids: at least one number, separated by commas or spaces.
absl::StatusOr<std::vector<int32_t>> ParseIds(const std::string& list);

}  // namespace gemcut::cli
