// A cheap source of draft tokens for speculative decoding.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "runtime/executor/logits_row.h"
#include "runtime/platform/status.h"

namespace gemcut {

// Gives the token that the reply's sampler would choose from these logits after `history`. It may change the logits.
using ChooseToken = absl::FunctionRef<int32_t(LogitsRow logits, std::span<const int32_t> history)>;

inline constexpr int kConfidenceLevels = 6;

struct DraftToken {
  int32_t token;
  int confidence;  // Below kConfidenceLevels. Drafts of one level should be about equally likely to be accepted.
};

class Drafter {
 public:
  virtual ~Drafter() = default;

  // Gives the drafter a prompt, or as much of it as the model has computed, before any draft is asked for.
  virtual absl::Status Prefill(std::span<const int32_t> /*prompt*/) { return absl::OkStatus(); }

  // How many of `tokens`, apart from the last, the drafter would have to compute before it could draft after them.
  virtual int64_t Backlog(std::span<const int32_t> /*tokens*/) const { return 0; }

  // Proposes the token that follows `tokens`, which may end with earlier drafts.
  virtual absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) = 0;
};

}  // namespace gemcut
