// A cheap source of guesses at a model's next tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "runtime/executor/logits_row.h"
#include "runtime/platform/status.h"

namespace gemcut {

// The token that sampling gives after `history`, for these logits. It may change them.
using ChooseToken = absl::FunctionRef<int32_t(LogitsRow logits, std::span<const int32_t> history)>;

inline constexpr int kGrades = 6;

struct Guess {
  int32_t token;
  int grade;  // Below kGrades. Guesses of one grade should be about equally likely to be right.
};

class Drafter {
 public:
  virtual ~Drafter() = default;

  // Called once for each reply, before any guess.
  virtual absl::Status Start(std::span<const int32_t> /*prompt*/) { return absl::OkStatus(); }

  // `tokens` may end with earlier guesses.
  virtual absl::StatusOr<std::optional<Guess>> Next(std::span<const int32_t> tokens, ChooseToken choose) = 0;
};

}  // namespace gemcut
