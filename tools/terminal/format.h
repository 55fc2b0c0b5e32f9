// Text for people to read on a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gemcut {

// `text` with U+FFFD for each control character and each byte that is not UTF-8, so that it cannot drive a terminal.
// Line feeds and tabs stay, and carriage returns are dropped.
std::string Printable(std::string_view text);

// "7s", "2m05s", "1h01m".
std::string FormatDuration(double seconds);

}  // namespace gemcut
