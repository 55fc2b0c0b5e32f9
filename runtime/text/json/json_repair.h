// Repairs JSON whose text was cut inside a character, as when an agent truncates a tool's output.
#pragma once

#include <string>
#include <string_view>

namespace gemcut {

// Bytes that are not UTF-8, and the escape of half a surrogate pair, become U+FFFD.
std::string WithWholeCharacters(std::string_view json);

}  // namespace gemcut
