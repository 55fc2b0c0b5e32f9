#include "tools/terminal/format.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "runtime/platform/unicode.h"

namespace gemcut {

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const auto [state, bytes, code] = unicode::First(text);
    const size_t length = state == unicode::Character::kValid ? bytes : 1;
    const bool is_control = code < ' ' || (code >= 0x7F && code < 0xA0);
    if (code == '\n' || code == '\t' || (state == unicode::Character::kValid && !is_control)) {
      printable += text.substr(0, length);
    } else if (code != '\r') {
      printable += "\uFFFD";
    }
    text.remove_prefix(length);
  }
  return printable;
}

std::string FormatDuration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return absl::StrFormat("%ds", whole);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

}  // namespace gemcut
