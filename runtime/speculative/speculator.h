// Decodes several tokens in one step, by checking a drafter's guesses.
//
// A guess is kept only if it is the token that sampling gives anyway, and a row's logits do not depend on the rest of
// its step. So the tokens are those of plain decoding, and the clock that the planner reads changes only the speed.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/executor/model.h"
#include "runtime/speculative/guess_planner.h"

namespace gemcut {

class Speculator {
 public:
  using Clock = std::function<double()>;  // Seconds.

  explicit Speculator(std::unique_ptr<Drafter> drafter, Clock clock = nullptr);

  absl::Status Start(std::span<const int32_t> prompt) { return drafter_->Start(prompt); }

  // Drops what earlier texts have left in it, so that its speed tells nothing of them.
  absl::Status Forget();

  // Appends from 1 to `most` tokens. Before and after, `model` has read all but the last of `tokens`. `top_k` is how
  // many of the highest logits `choose` needs, as in ExtendOptions. The drafter samples with `guess`.
  absl::Status Advance(Model& model, std::vector<int32_t>& tokens, int64_t most, ChooseToken guess, ChooseToken choose,
                       int32_t top_k = 0);

  // The two halves of Advance, for a caller that runs a step of several sequences. Draft gives at most `most` tokens
  // that are worth checking. Learn takes the tokens that did follow, and the guesses and seconds of the whole step.
  absl::StatusOr<std::vector<int32_t>> Draft(std::span<const int32_t> tokens, int64_t most, int64_t vocab_size,
                                             ChooseToken guess, int64_t sequences = 1);
  void Learn(std::span<const int32_t> found, int64_t guesses, double seconds);

 private:
  std::unique_ptr<Drafter> drafter_;
  Clock clock_;
  GuessPlanner planner_;
  std::vector<Guess> guesses_;  // The last Draft's, perhaps with one more that was not worth checking.
};

}  // namespace gemcut
