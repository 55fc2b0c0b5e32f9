// Guesses with the assistant that was compiled with a model.
#pragma once

#include "runtime/executor/model.h"
#include "runtime/speculative/drafter.h"

namespace gemcut {

class AssistantDrafter : public Drafter {
 public:
  // Gives the logits after all of `tokens`, as Model::Draft does.
  using Draft = std::function<absl::StatusOr<std::span<float>>(std::span<const int32_t> tokens)>;

  explicit AssistantDrafter(Draft draft) : draft_(std::move(draft)) {}
  // `model` is the one that checks the guesses, and must outlive this.
  explicit AssistantDrafter(Model& model)
      : draft_(
            [&model](std::span<const int32_t> tokens) { return model.Draft(tokens.subspan(model.tokens().size())); }) {}

  absl::StatusOr<std::optional<Guess>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;

 private:
  Draft draft_;
};

}  // namespace gemcut
