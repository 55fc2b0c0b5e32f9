// GPT-2's way to spell any bytes in printable characters, which every byte-level vocabulary follows: " a" is "Ġa".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gemcut {

std::string SpellBytes(std::string_view bytes);

// Nothing if no bytes are spelled that way.
std::optional<std::string> BytesOfSpelling(std::string_view spelling);

}  // namespace gemcut
