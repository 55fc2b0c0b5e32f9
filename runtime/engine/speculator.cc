#include "runtime/engine/speculator.h"

#include <algorithm>

#include "runtime/platform/stopwatch.h"

namespace gemcut {
namespace {

// Runs `guessed` from its last certain token on, and gives the tokens that follow that one: each guess for as long as
// it is right, and then one more.
absl::StatusOr<std::vector<int32_t>> Check(Model& model, std::span<const int32_t> guessed, int64_t certain,
                                           ChooseToken choose, int32_t leaders) {
  std::vector<int32_t> found;
  const auto take = [&](int64_t row, std::span<float> logits) {
    const bool on_course = row == 0 || (row == std::ssize(found) && found.back() == guessed[certain + row - 1]);
    if (on_course) found.push_back(choose(logits, guessed.first(certain + row)));
    return absl::OkStatus();
  };
  const std::span<const int32_t> rows = guessed.subspan(certain - 1);
  const absl::Status status =
      model.Extend(rows, {.entry = Entry::kDecode, .wanted = std::ssize(rows), .leaders = leaders, .sink = take});
  model.Rewind(certain - 1 + (status.ok() ? std::ssize(found) : 0));
  // A wrong guess may overflow where the true text does not.
  if (absl::IsDataLoss(status) && rows.size() > 1)
    return Check(model, guessed.first(certain), certain, choose, leaders);
  RETURN_IF_ERROR(status);
  return found;
}

}  // namespace

Speculator::Speculator(std::unique_ptr<Drafter> drafter, Clock clock)
    : drafter_(std::move(drafter)), clock_(std::move(clock)) {
  if (!clock_) clock_ = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
}

absl::StatusOr<std::vector<Guess>> Speculator::Draft(const Model& model, std::vector<int32_t>& tokens, int64_t most,
                                                     ChooseToken choose) {
  std::vector<Guess> guesses;
  planner_.BeginStep();
  while (std::ssize(guesses) < most && planner_.WorthAsking()) {
    const double start = clock_();
    ASSIGN_OR_RETURN(const std::optional<Guess> guess, drafter_->Next(tokens, choose));
    planner_.NoteAsking(clock_() - start);
    if (!guess || guess->token >= model.vocab_size()) break;
    guesses.push_back(*guess);
    if (!planner_.Admit(guess->grade)) break;
    tokens.push_back(guess->token);
  }
  return guesses;
}

absl::Status Speculator::Advance(Model& model, std::vector<int32_t>& tokens, int64_t most, ChooseToken choose,
                                 int32_t leaders) {
  const int64_t certain = std::ssize(tokens);
  GEMCUT_CHECK(std::ssize(model.tokens()) == certain - 1);
  std::vector<int32_t> guessed = tokens;
  ASSIGN_OR_RETURN(const std::vector<Guess> guesses, Draft(model, guessed, std::min(most - 1, kShortRewind), choose));

  const double start = clock_();
  ASSIGN_OR_RETURN(const std::vector<int32_t> found, Check(model, guessed, certain, choose, leaders));
  planner_.NoteStep(std::ssize(guessed) - certain, clock_() - start);
  for (size_t i = 0; i < std::min(guesses.size(), found.size()); ++i) {
    planner_.NoteGuess(guesses[i].grade, guesses[i].token == found[i]);
  }
  tokens.insert(tokens.end(), found.begin(), found.end());
  return absl::OkStatus();
}

}  // namespace gemcut
