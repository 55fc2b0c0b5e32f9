#include "runtime/text/json/json_repair.h"

#include <charconv>
#include <cstdint>

#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

constexpr size_t kEscapeBytes = 6;
constexpr uint32_t kHighSurrogates = 0xD800, kLowSurrogates = 0xDC00;

// Whether `text` starts with the escape of one of the 1,024 codes from `first`.
bool StartsWithSurrogate(std::string_view text, uint32_t first) {
  if (text.size() < kEscapeBytes || !text.starts_with("\\u")) return false;
  uint32_t code = 0;
  std::from_chars(&text[2], &text[2] + 4, code, 16);
  return code >= first && code < first + 1024;
}

}  // namespace

std::string WithWholeCharacters(std::string_view json) {
  std::string mended;
  size_t copied = 0;
  const auto replace = [&](size_t at, size_t bytes) {
    mended += json.substr(copied, at - copied);
    unicode::Append(unicode::kReplacement, mended);
    copied = at + bytes;
  };
  for (size_t at = 0, bytes = 0; at < json.size(); at += bytes) {
    bytes = 1;
    if (static_cast<uint8_t>(json[at]) >= 0x80) {
      const unicode::Character character = unicode::First(json.substr(at));
      bytes = character.bytes;
      if (character.state != unicode::Character::kValid) replace(at, bytes);
    } else if (json[at] == '\\') {
      const std::string_view rest = json.substr(at);
      const bool is_high = StartsWithSurrogate(rest, kHighSurrogates);
      const bool is_pair = is_high && StartsWithSurrogate(rest.substr(kEscapeBytes), kLowSurrogates);
      bytes = is_pair ? 2 * kEscapeBytes : 2;
      if (!is_pair && (is_high || StartsWithSurrogate(rest, kLowSurrogates))) replace(at, kEscapeBytes);
    }
  }
  mended += json.substr(copied);
  return mended;
}

}  // namespace gemcut
