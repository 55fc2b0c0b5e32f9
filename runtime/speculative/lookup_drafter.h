// Prompt lookup: drafts the token that followed an earlier occurrence of the last few tokens.
#pragma once

#include "runtime/speculative/drafter.h"

namespace gemcut {

// An earlier occurrence of the last `length` tokens, which ends just before the index `next`.
struct Repeat {
  size_t length = 0;
  size_t next = 0;
};

// The longest, of at most `most` tokens, and the latest among equals.
Repeat LongestRepeat(std::span<const int32_t> tokens, size_t most);

// Follows the longest repeat. A longer one gives a higher confidence.
class LookupDrafter : public Drafter {
 public:
  absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;
};

}  // namespace gemcut
