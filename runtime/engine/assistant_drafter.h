// Guesses with the assistant that was compiled with a model.
#pragma once

#include "runtime/engine/drafter.h"
#include "runtime/engine/model.h"

namespace gemcut {

// `model` is the one that checks the guesses, and must outlive this.
class AssistantDrafter : public Drafter {
 public:
  explicit AssistantDrafter(Model& model) : model_(model) {}

  absl::StatusOr<std::optional<Guess>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;

 private:
  Model& model_;
};

}  // namespace gemcut
