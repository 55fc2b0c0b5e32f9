#include "runtime/platform/saved_text.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_replace.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

absl::StatusOr<std::string> FromUtf16(std::string_view bytes, bool big_endian, std::string_view name) {
  const auto damaged = [&] { return Invalid(name, " starts as UTF-16 but is damaged; save it again as UTF-8"); };
  if (bytes.size() % 2 != 0) return damaged();
  const auto take_unit = [&]() -> char32_t {
    const auto first = static_cast<uint8_t>(bytes[0]);
    const auto second = static_cast<uint8_t>(bytes[1]);
    bytes.remove_prefix(2);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take_unit();
    if ((code & 0xF800) == 0xD800) {
      const char32_t low = bytes.empty() ? 0 : take_unit();
      if (code >= 0xDC00 || (low & 0xFC00) != 0xDC00) return damaged();
      code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
    }
    unicode::Append(code, text);
  }
  return text;
}

absl::Status CheckUtf8(std::string_view text, std::string_view name) {
  const size_t at = std::min(unicode::ValidPrefix(text), text.find('\0'));
  if (at == text.size()) return absl::OkStatus();
  return Invalid(name, " is not UTF-8 text: line ", 1 + std::ranges::count(text.substr(0, at), '\n'),
                 " has the byte 0x", absl::Hex(static_cast<uint8_t>(text[at]), absl::kZeroPad2), "; save it as UTF-8");
}

}  // namespace

std::string_view WithoutByteOrderMark(std::string_view utf8) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return utf8.substr(utf8.starts_with(kMark) ? kMark.size() : 0);
}

absl::StatusOr<std::string> ToUtf8(std::string_view bytes, std::string_view name, FirstCharacter first) {
  if (const bool big_endian = bytes.starts_with("\xFE\xFF"); big_endian || bytes.starts_with("\xFF\xFE")) {
    return FromUtf16(bytes.substr(2), big_endian, name);
  }
  if (first == FirstCharacter::kAscii && bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    return FromUtf16(bytes, /*big_endian=*/bytes[0] == 0, name);
  }
  return std::string(WithoutByteOrderMark(bytes));
}

absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name, LineEnds line_ends) {
  ASSIGN_OR_RETURN(std::string text, ToUtf8(bytes, name));
  RETURN_IF_ERROR(CheckUtf8(text, name));
  if (line_ends == LineEnds::kAsSaved) return text;
  absl::StrReplaceAll({{"\r\n", "\n"}}, &text);
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace gemcut
