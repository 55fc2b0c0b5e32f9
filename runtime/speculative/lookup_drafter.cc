#include "runtime/speculative/lookup_drafter.h"

#include <bit>

namespace gemcut {

// No index is kept: a scan costs a nanosecond or so for each token, and attention to that token costs a thousand.
Repeat LongestRepeat(std::span<const int32_t> tokens, size_t most) {
  Repeat longest;
  for (size_t next = tokens.size(); next-- > 1 && longest.length < most;) {
    size_t length = 0;
    while (length < std::min(next, most) && tokens[next - 1 - length] == tokens.rbegin()[length]) ++length;
    if (length > longest.length) longest = {length, next};
  }
  return longest;
}

absl::StatusOr<std::optional<DraftToken>> LookupDrafter::Next(std::span<const int32_t> tokens, ChooseToken /*choose*/) {
  const Repeat repeat = LongestRepeat(tokens, size_t{1} << (kConfidenceLevels - 1));
  if (repeat.length == 0) return std::nullopt;
  const int bits = std::bit_width(repeat.length);
  return DraftToken{.token = tokens[repeat.next], .confidence = bits - 1};
}

}  // namespace gemcut
