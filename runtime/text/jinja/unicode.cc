#include "runtime/text/jinja/unicode.h"

namespace gemcut::jinja {

Character Decode(std::string_view text, size_t offset) {
  const auto [state, bytes, code] = unicode::First(text.substr(offset));
  const auto begin = static_cast<uint32_t>(offset);
  if (state != unicode::Character::kValid) return {kStrayByte, begin, begin + 1};
  return {static_cast<int32_t>(code), begin, begin + static_cast<uint32_t>(bytes)};
}

std::string Encode(int32_t code) {
  std::string text;
  unicode::Append(code, text);
  return text;
}

bool IsLineBreak(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool IsSpace(int32_t code) { return (code >= 0x1C && code <= 0x1F) || unicode::IsSpace(code); }

}  // namespace gemcut::jinja
