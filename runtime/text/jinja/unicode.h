// Characters of UTF-8 text, classified as Python classifies them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/platform/unicode.h"

namespace gemcut::jinja {

// The code of a byte that is not valid UTF-8. Such a byte counts as one character and passes through unchanged.
inline constexpr int32_t kStrayByte = -1;

struct Character {
  int32_t code;
  uint32_t begin;
  uint32_t end;
};

Character Decode(std::string_view text, size_t offset);
std::string Encode(int32_t code);

bool IsSpace(int32_t code);
bool IsLineBreak(int32_t code);

}  // namespace gemcut::jinja
