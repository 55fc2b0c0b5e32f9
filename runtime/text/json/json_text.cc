#include "runtime/text/json/json_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/str_join.h"
#include "runtime/text/json/json_repair.h"

namespace gemcut {
namespace {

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
