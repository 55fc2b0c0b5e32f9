// Guesses that the text will go on as it did the last time that it ended like this.
#pragma once

#include "runtime/speculative/drafter.h"

namespace gemcut {

// Takes the longest earlier match of the last tokens, and of equals the latest. Longer matches get higher grades.
class LookupDrafter : public Drafter {
 public:
  absl::StatusOr<std::optional<Guess>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;
};

}  // namespace gemcut
