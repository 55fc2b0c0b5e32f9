#include "runtime/platform/sizes.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace gemcut {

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

std::optional<int64_t> ParseBytes(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = absl::StripSuffix(absl::StripAsciiWhitespace(lower), "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  const size_t power = number.empty() ? 0 : std::string_view("kmgt").find(number.back()) + 1;
  if (power > 0) number.remove_suffix(1);
  double bytes = 0;
  const bool parsed = absl::SimpleAtod(number, &bytes) && (power > 0 || !binary);
  bytes *= std::pow(binary ? 1024 : 1000, power);
  if (parsed && bytes >= 0 && bytes <= 1e18) return std::llround(bytes);
  return std::nullopt;
}

}  // namespace gemcut
