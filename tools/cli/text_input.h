// Reads text as people save it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::cli {

enum class LineEnds { kLineFeed, kAsSaved };

// Gives UTF-8 without a byte order mark, from UTF-8 or from UTF-16 that has one. Errors call the text `name`.
absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name,
                                       LineEnds line_ends = LineEnds::kLineFeed);

// The same for a file, or for standard input if `path` is "-".
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, LineEnds line_ends = LineEnds::kLineFeed);

// Editors and `echo` end the last line, which is not meant as part of the text.
std::string WithoutLastLineEnd(std::string text);

// The value of --ids: at least one number, separated by commas or spaces.
absl::StatusOr<std::vector<int32_t>> ParseIds(const std::string& list);

}  // namespace gemcut::cli
