#include "tools/terminal/format.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace gemcut {

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    int32_t code = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
    const size_t length = std::max<utf8proc_ssize_t>(1, utf8proc_iterate(bytes, std::ssize(text), &code));
    if (code == '\n' || code == '\t' || (code >= 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC)) {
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
