// Prompt lookup: drafts the token that followed an earlier occurrence of the last few tokens.
#pragma once

#include "runtime/speculative/drafter.h"

namespace gemcut {

// Takes the longest match, and the latest among equals. A longer match gives a higher confidence.
class LookupDrafter : public Drafter {
 public:
  absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;
};

}  // namespace gemcut
