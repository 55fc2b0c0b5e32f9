#include "runtime/speculative/speculator.h"

#include <algorithm>

#include "runtime/executor/step_checks.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {
namespace {

// Runs `guessed` from its last certain token on, and gives the tokens that follow that one: each guess for as long as
// it is right, and then one more.
absl::StatusOr<std::vector<int32_t>> Check(Model& model, std::span<const int32_t> guessed, int64_t certain,
                                           ChooseToken choose, int32_t top_k) {
  std::vector<int32_t> found;
  const auto take = [&](int64_t row, LogitsRow logits) {
    const bool on_course = row == 0 || (row == std::ssize(found) && found.back() == guessed[certain + row - 1]);
    if (on_course) found.push_back(choose(logits, guessed.first(certain + row)));
    return absl::OkStatus();
  };
  const std::span<const int32_t> rows = guessed.subspan(certain - 1);
  const absl::Status status =
      model.Extend(rows, {.entry = Entry::kDecode, .wanted = std::ssize(rows), .top_k = top_k, .sink = take});
  model.Rewind(certain - 1 + (status.ok() ? std::ssize(found) : 0));
  // A wrong guess may overflow where the true text does not.
  if (IsNotFinite(status) && rows.size() > 1) return Check(model, guessed.first(certain), certain, choose, top_k);
  RETURN_IF_ERROR(status);
  return found;
}

}  // namespace

Speculator::Speculator(std::unique_ptr<Drafter> drafter, Clock clock)
    : drafter_(std::move(drafter)), clock_(std::move(clock)) {
  if (!clock_) clock_ = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
}

// A drafter keeps only what its next prompt shares with the last, and always reads that prompt's last token anew.
absl::Status Speculator::Forget() {
  constexpr int32_t kOneToken[] = {0};
  planner_ = {};
  guesses_.clear();
  return drafter_->Start(kOneToken);
}

absl::StatusOr<std::vector<int32_t>> Speculator::Draft(std::span<const int32_t> tokens, int64_t most,
                                                       int64_t vocab_size, ChooseToken guess, int64_t sequences) {
  std::vector<int32_t> guessed(tokens.begin(), tokens.end());
  guesses_.clear();
  planner_.BeginStep(sequences);
  while (std::ssize(guesses_) < std::min(most, kShortRewind) && planner_.WorthAsking()) {
    const double start = clock_();
    ASSIGN_OR_RETURN(const std::optional<Guess> next, drafter_->Next(guessed, guess));
    planner_.NoteAsking(clock_() - start);
    if (!next || next->token >= vocab_size) break;
    guesses_.push_back(*next);
    if (!planner_.Admit(next->grade)) break;
    guessed.push_back(next->token);
  }
  return std::vector(guessed.begin() + std::ssize(tokens), guessed.end());
}

void Speculator::Learn(std::span<const int32_t> found, int64_t guesses, double seconds) {
  planner_.NoteStep(guesses, seconds);
  for (size_t i = 0; i < std::min(guesses_.size(), found.size()); ++i) {
    planner_.NoteGuess(guesses_[i].grade, guesses_[i].token == found[i]);
  }
  guesses_.clear();
}

absl::Status Speculator::Advance(Model& model, std::vector<int32_t>& tokens, int64_t most, ChooseToken guess,
                                 ChooseToken choose, int32_t top_k) {
  const int64_t certain = std::ssize(tokens);
  GEMCUT_CHECK(std::ssize(model.tokens()) == certain - 1);
  ASSIGN_OR_RETURN(std::vector<int32_t> guessed, Draft(tokens, most - 1, model.vocab_size(), guess));
  guessed.insert(guessed.begin(), tokens.begin(), tokens.end());

  const double start = clock_();
  ASSIGN_OR_RETURN(const std::vector<int32_t> found, Check(model, guessed, certain, choose, top_k));
  Learn(found, std::ssize(guessed) - certain, clock_() - start);
  tokens.insert(tokens.end(), found.begin(), found.end());
  return absl::OkStatus();
}

}  // namespace gemcut
