// The little Unicode that a tokenizer needs. Every function takes any bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gemcut::unicode {

// U+2581, which SentencePiece writes for a space.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

inline constexpr char32_t kReplacement = 0xFFFD;

struct Character {
  enum State { kValid, kUnfinished, kInvalid };
  State state;
  size_t bytes;   // If not valid, those that one U+FFFD replaces.
  char32_t code;  // 0 if not valid.
};

// `text` must not be empty.
Character First(std::string_view text);
Character Last(std::string_view text);

// The length of the longest prefix that is UTF-8.
size_t ValidPrefix(std::string_view text);

void Append(char32_t code, std::string& out);
void AppendLowercase(char32_t code, std::string& out);

bool IsSpace(char32_t code);
bool IsPunctuation(char32_t code);
bool IsNonspacingMark(char32_t code);
// A control, format or private-use character.
bool IsControl(char32_t code);
// What \w matches.
bool IsWordCharacter(char32_t code);

// Normalization Forms C and D. Bytes that are not UTF-8 stay as they are.
std::string ToNfc(std::string_view text);
std::string ToNfd(std::string_view text);

std::string SpaceMarksToSpaces(std::string_view text);

}  // namespace gemcut::unicode
