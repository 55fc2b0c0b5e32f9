// Characters of UTF-8 text, classified as Python classifies them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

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
bool IsPrintable(int32_t code);
bool IsLetter(int32_t code);
bool IsDigit(int32_t code);
bool IsUpper(int32_t code);
bool IsLower(int32_t code);
bool IsCased(int32_t code);

enum class Case { kLower, kUpper, kTitle };

// May be several characters: "ß" becomes "SS".
std::string ToCase(int32_t code, Case wanted);

}  // namespace gemcut::jinja
