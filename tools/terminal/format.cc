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

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1000) return absl::StrFormat("%d B", bytes);
  double amount = static_cast<double>(bytes) / 1000;
  const char* prefix = "kMGTPE";
  while (amount >= 999.95) {
    amount /= 1000;
    ++prefix;
  }
  return absl::StrFormat("%.1f %cB", amount, *prefix);
}

std::string FormatDuration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return absl::StrFormat("%ds", whole);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

}  // namespace gemcut
