// The little Unicode that gemcut needs. Every function takes any bytes, and any code.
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

enum class Case { kLower, kUpper, kTitle };
// May be several characters: "ß" becomes "SS".
std::string ToCase(char32_t code, Case wanted);

bool IsSpace(char32_t code);
bool IsPrintable(char32_t code);
bool IsLetter(char32_t code);
bool IsDigit(char32_t code);
bool IsUpper(char32_t code);
bool IsLower(char32_t code);
bool IsCased(char32_t code);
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
