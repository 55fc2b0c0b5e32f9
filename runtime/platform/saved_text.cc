#include "runtime/platform/saved_text.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_replace.h"
#include "runtime/platform/unicode.h"
#include "runtime/platform/utf16.h"

namespace gemcut {
namespace {

absl::StatusOr<std::string> FromUtf16(std::string_view bytes, std::string_view name) {
  if (std::optional<std::string> text = Utf16ToUtf8(bytes)) return *std::move(text);
  return Invalid(name, " starts as UTF-16 but is damaged; save it again as UTF-8");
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

absl::StatusOr<std::string> ToUtf8(std::string_view bytes, std::string_view name) {
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE")) return FromUtf16(bytes, name);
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
