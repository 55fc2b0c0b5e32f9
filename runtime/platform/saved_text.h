// Text as people save it: with a byte order mark, as UTF-16, or with another system's line ends.
#pragma once

#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut {

std::string_view WithoutByteOrderMark(std::string_view utf8);

// What is known of a text's first character. If it is ASCII, the zero beside it gives away UTF-16 that has no mark.
enum class FirstCharacter { kAny, kAscii };

// Converts UTF-16, and removes a byte order mark. Any other bytes pass unchecked. Errors call the text `name`.
absl::StatusOr<std::string> ToUtf8(std::string_view bytes, std::string_view name,
                                   FirstCharacter first = FirstCharacter::kAny);

enum class LineEnds { kLineFeed, kAsSaved };

// The same, but refuses what is not text.
absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name,
                                       LineEnds line_ends = LineEnds::kLineFeed);

}  // namespace gemcut
