#include "runtime/platform/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::unicode {
namespace {

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

bool IsIn(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

int CombiningClass(int32_t code) { return utf8proc_get_property(code)->combining_class; }

std::vector<int32_t> Decompose(std::string_view valid) {
  std::vector<int32_t> codes;
  codes.reserve(valid.size() + 1);
  while (!valid.empty()) {
    const Character character = First(valid);
    std::array<int32_t, 4> parts;  // The longest canonical decomposition.
    const auto count = utf8proc_decompose_char(character.code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    GEMCUT_CHECK(count >= 0 && count <= std::ssize(parts));
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    valid.remove_prefix(character.bytes);
  }
  return codes;
}

// utf8proc would order the marks too, but in time quadratic in the length of a run.
void OrderMarks(std::vector<int32_t>& codes) {
  const auto is_starter = [](int32_t code) { return CombiningClass(code) == 0; };
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if_not(run, codes.end(), is_starter);
    const auto end = std::find_if(run, codes.end(), is_starter);
    std::multimap<int, int32_t> by_class;  // Keeps the order within a class.
    for (const int32_t mark : std::span(run, end)) by_class.emplace(CombiningClass(mark), mark);
    for (const auto& [combining_class, mark] : by_class) *run++ = mark;
  }
}

void AppendNormalized(std::string_view valid, utf8proc_option_t form, std::string& out) {
  if (std::ranges::all_of(valid, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; })) {
    out += valid;
    return;
  }
  std::vector<int32_t> codes = Decompose(valid);
  OrderMarks(codes);
  codes.push_back(0);  // utf8proc writes the UTF-8 over the codes, and then a terminator.
  const auto options = static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE);
  const auto bytes = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, options);
  GEMCUT_CHECK(bytes >= 0);
  out.append(reinterpret_cast<const char*>(codes.data()), bytes);
}

std::string Normalize(std::string_view text, utf8proc_option_t form) {
  std::string out;
  while (!text.empty()) {
    const size_t valid = ValidPrefix(text);
    AppendNormalized(text.substr(0, valid), form, out);
    if (valid == text.size()) break;
    out += text[valid];
    text.remove_prefix(valid + 1);
  }
  return out;
}

}  // namespace

// Follows the Unicode Standard's table of well-formed sequences. utf8proc cannot tell unfinished from invalid.
Character First(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {Character::kValid, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {Character::kInvalid, 1, 0};
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if (i == text.size()) return {Character::kUnfinished, i, 0};
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte < lowest || byte > highest) return {Character::kInvalid, i, 0};
    code = code << 6 | (byte & 0x3F);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {Character::kValid, length, code};
}

Character Last(std::string_view text) {
  size_t bytes = 1;
  while (bytes < std::min<size_t>(4, text.size()) && IsContinuation(text[text.size() - bytes])) ++bytes;
  const Character character = First(text.substr(text.size() - bytes));
  return character.bytes == bytes ? character : Character{Character::kInvalid, 1, 0};
}

size_t ValidPrefix(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const Character character = First(text.substr(length));
    if (character.state != Character::kValid) break;
    length += character.bytes;
  }
  return length;
}

void Append(char32_t code, std::string& out) {
  std::array<utf8proc_uint8_t, 4> bytes;
  const auto length = utf8proc_encode_char(code, bytes.data());
  out.append(bytes.begin(), bytes.begin() + length);
}

std::string ToCase(char32_t code, Case wanted) {
  std::string text;
  if (wanted == Case::kLower) {
    Append(utf8proc_tolower(code), text);
    if (code == U'\u0130') Append(U'\u0307', text);  // The one letter whose lower case is two characters.
    return text;
  }
  // utf8proc maps one character to one, but the letters that expand in upper case expand alike when folded.
  std::array<int32_t, 4> folded{};
  const auto count = utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count <= 1 || IsUpper(code)) {
    Append(wanted == Case::kUpper ? utf8proc_toupper(code) : utf8proc_totitle(code), text);
    return text;
  }
  for (int i = 0; i < count; ++i)
    Append(i == 0 || wanted == Case::kUpper ? utf8proc_toupper(folded[i]) : folded[i], text);
  return text;
}

bool IsSpace(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == 0x85 || IsIn(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool IsPrintable(char32_t code) { return code == ' ' || IsIn(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO); }
bool IsLetter(char32_t code) { return IsIn(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool IsDigit(char32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_ND; }
bool IsUpper(char32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LU; }
bool IsLower(char32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LL; }
bool IsCased(char32_t code) { return IsIn(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT); }
bool IsPunctuation(char32_t code) { return IsIn(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO); }
bool IsNonspacingMark(char32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_MN; }
bool IsControl(char32_t code) { return IsIn(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO); }

bool IsWordCharacter(char32_t code) {
  // Letters, marks, digits and letter-like numbers are adjacent categories.
  return IsIn(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) || utf8proc_category(code) == UTF8PROC_CATEGORY_PC;
}

std::string ToNfc(std::string_view text) { return Normalize(text, UTF8PROC_COMPOSE); }
std::string ToNfd(std::string_view text) { return Normalize(text, UTF8PROC_DECOMPOSE); }

std::string SpaceMarksToSpaces(std::string_view text) {
  std::string out;
  for (size_t mark = text.find(kSpaceMark); mark != std::string_view::npos; mark = text.find(kSpaceMark)) {
    out.append(text.substr(0, mark)).push_back(' ');
    text.remove_prefix(mark + kSpaceMark.size());
  }
  out += text;
  return out;
}

}  // namespace gemcut::unicode
