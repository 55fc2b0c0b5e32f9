// Text as people save it: with a byte order mark, as UTF-16, or with another system's line ends.
#pragma once

#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut {

std::string_view WithoutByteOrderMark(std::string_view utf8);

// Converts UTF-16 that has a byte order mark, and removes UTF-8's. Other bytes pass unchecked. Errors call it `name`.
absl::StatusOr<std::string> ToUtf8(std::string_view bytes, std::string_view name);

enum class LineEnds { kLineFeed, kAsSaved };

// The same, but refuses what is not text.
absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name,
                                       LineEnds line_ends = LineEnds::kLineFeed);

}  // namespace gemcut
