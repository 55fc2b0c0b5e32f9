#include "runtime/speculative/lookup_drafter.h"

#include <bit>

namespace gemcut {

// No index is kept: a scan costs a nanosecond or so for each token, and attention to that token costs a thousand.
absl::StatusOr<std::optional<DraftToken>> LookupDrafter::Next(std::span<const int32_t> tokens, ChooseToken /*choose*/) {
  constexpr size_t kLongestMatch = size_t{1} << (kConfidenceLevels - 1);
  std::optional<DraftToken> draft;
  size_t longest = 0;
  for (size_t next = tokens.size(); next-- > 1 && longest < kLongestMatch;) {
    size_t length = 0;
    while (length < std::min(next, kLongestMatch) && tokens[next - 1 - length] == tokens.rbegin()[length]) ++length;
    if (length <= longest) continue;
    longest = length;
    draft = {.token = tokens[next], .confidence = static_cast<int>(std::bit_width(length)) - 1};
  }
  return draft;
}

}  // namespace gemcut
