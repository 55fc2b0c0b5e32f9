// UTF-16, as Windows's programs save text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gemcut {

// Takes text that starts with a byte order mark, and leaves that out. Gives nothing if the text is damaged.
std::optional<std::string> Utf16ToUtf8(std::string_view bytes);

}  // namespace gemcut
