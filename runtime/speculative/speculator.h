// The drafting half of speculative decoding: asks a drafter for as many tokens as are likely to pay.
//
// The scheduler accepts a draft only if it is the token that sampling gives anyway, and logits are batch-invariant. So
// the reply is that of plain decoding, and the clock changes only the speed.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/speculative/draft_planner.h"

namespace gemcut {

// Follows one sequence.
class Speculator {
 public:
  using Clock = std::function<double()>;  // Seconds.

  explicit Speculator(std::unique_ptr<Drafter> drafter, Clock clock = nullptr);

  // Passes the prompt on, unless the drafter has been tried and does not pay. It must then catch up before it drafts.
  absl::Status Prefill(std::span<const int32_t> prompt);

  // Drops all that it has learned from earlier texts, so that its speed reveals nothing about them.
  absl::Status Reset();

  // Gives at most `most` drafts to follow `tokens`, for a step that decodes `sequences` sequences.
  absl::StatusOr<std::vector<int32_t>> Draft(std::span<const int32_t> tokens, int64_t most, int64_t vocab_size,
                                             ChooseToken choose, int64_t sequences);

  // Takes the tokens that were then sampled, and the drafts and seconds of the whole step.
  void Learn(std::span<const int32_t> sampled, int64_t drafts, double seconds);

 private:
  std::unique_ptr<Drafter> drafter_;
  Clock clock_;
  DraftPlanner planner_;
  std::vector<DraftToken> drafts_;  // The last ones, perhaps with one more that was not worth verifying.
};

}  // namespace gemcut
