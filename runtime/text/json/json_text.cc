#include "runtime/text/json/json_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "absl/strings/str_join.h"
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

// Repairs JSON that was cut inside a character, as when an agent truncates a tool's output. Bytes that are not UTF-8,
// and the escape of half a surrogate pair, become U+FFFD.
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

// Locates the byte at `offset`. Columns count characters.
std::string LineAndColumn(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset), line = before.substr(before.rfind('\n') + 1);
  return Cat("line ", std::ranges::count(before, '\n') + 1, ", column ",
             std::ranges::count_if(line, [](char byte) { return (byte & 0xC0) != 0x80; }) + 1);
}

absl::Status CheckJsonLimits(std::string_view text, std::string_view name) {
  const std::optional<JsonExcess> excess = FindJsonExcess(text, JsonKeys::kOrdered);
  if (!excess) return absl::OkStatus();
  if (excess->is_depth) {
    return Invalid(name, " is nested more than ", kMostJsonDepth, " deep at ", LineAndColumn(text, excess->offset),
                   "; flatten it");
  }
  return Invalid(name, " has more than ", kMostJsonMembers, " members in one object, or ", kMostJsonMembersInAll,
                 " in all; send fewer");
}

}  // namespace

absl::StatusOr<OrderedJson> ParseJsonText(std::string_view text, std::string_view name) {
  RETURN_IF_ERROR(CheckJsonLimits(text, name));
  const std::string whole = WithWholeCharacters(text);
  try {
    return OrderedJson::parse(whole);
  } catch (const OrderedJson::parse_error& error) {
    return Invalid(name, " is not valid JSON at ", LineAndColumn(whole, error.byte - 1), "; correct it there");
  } catch (const OrderedJson::out_of_range&) {
    return Invalid(name, " has a number too large for a double; use a smaller one");
  }
}

std::string JsonText(const OrderedJson& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, OrderedJson::error_handler_t::replace);
}

std::string JsonList(std::span<const float> numbers) {
  const auto format = [](std::string* out, float x) {
    std::array<char, 32> digits;
    out->append(digits.data(), std::to_chars(digits.begin(), digits.end(), x).ptr);
  };
  return Cat("[", absl::StrJoin(numbers, ",", format), "]");
}

}  // namespace gemcut
