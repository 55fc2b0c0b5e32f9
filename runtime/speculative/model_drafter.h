// Guesses with a smaller model of the same vocabulary.
#pragma once

#include <memory>

#include "runtime/executor/model.h"
#include "runtime/speculative/drafter.h"

namespace gemcut {

// Samples as the larger model will, with the same random numbers, so that the two agree far more often than by chance.
// The further the token leads the runner-up, the higher the grade. Changes `logits`.
Guess GuessFrom(std::span<float> logits, std::span<const int32_t> history, ChooseToken choose);

// Past its context or vocabulary it makes no guess.
class ModelDrafter : public Drafter {
 public:
  explicit ModelDrafter(std::unique_ptr<Model> model) : model_(std::move(model)) {}

  absl::Status Start(std::span<const int32_t> prompt) override;
  absl::StatusOr<std::optional<Guess>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;

 private:
  // Rewinds to what the model shares with all but the last of `tokens`, and gives the rest, or none if it cannot read
  // them.
  std::span<const int32_t> Unread(std::span<const int32_t> tokens);

  std::unique_ptr<Model> model_;
};

}  // namespace gemcut
