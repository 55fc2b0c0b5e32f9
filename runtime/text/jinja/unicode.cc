#include "runtime/text/jinja/unicode.h"

#include <utf8proc.h>

#include <array>

namespace gemcut::jinja {
namespace {

bool InCategories(int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

}  // namespace

Character Decode(std::string_view text, size_t offset) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto begin = static_cast<uint32_t>(offset);
  if (bytes[begin] < 0x80) return {bytes[begin], begin, begin + 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(bytes + begin, static_cast<utf8proc_ssize_t>(text.size() - begin), &code);
  if (size < 0) return {kStrayByte, begin, begin + 1};
  return {code, begin, begin + static_cast<uint32_t>(size)};
}

std::string Encode(int32_t code) {
  std::array<uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
}

bool IsLineBreak(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         InCategories(code, UTF8PROC_CATEGORY_ZL, UTF8PROC_CATEGORY_ZP);
}

bool IsSpace(int32_t code) {
  return code == '\t' || code == 0x1F || IsLineBreak(code) || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

bool IsPrintable(int32_t code) { return code == ' ' || InCategories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO); }
bool IsLetter(int32_t code) { return InCategories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool IsDigit(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_ND; }
bool IsUpper(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LU; }
bool IsLower(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LL; }
bool IsCased(int32_t code) { return InCategories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT); }

std::string ToCase(int32_t code, Case wanted) {
  constexpr int32_t kDottedCapitalI = 0x130;
  if (wanted == Case::kLower) return code == kDottedCapitalI ? "i\u0307" : Encode(utf8proc_tolower(code));

  // utf8proc maps one character to one, but the letters that expand in upper case expand alike when folded.
  std::array<int32_t, 4> folded{};
  const auto count = utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count <= 1 || IsUpper(code)) {
    return Encode(wanted == Case::kUpper ? utf8proc_toupper(code) : utf8proc_totitle(code));
  }
  std::string expanded;
  for (int i = 0; i < count; ++i) {
    expanded += Encode(i == 0 || wanted == Case::kUpper ? utf8proc_toupper(folded[i]) : folded[i]);
  }
  return expanded;
}

}  // namespace gemcut::jinja
