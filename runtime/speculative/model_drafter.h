// Drafts with a smaller model of the same vocabulary.
#pragma once

#include <memory>

#include "runtime/executor/model.h"
#include "runtime/speculative/drafter.h"

namespace gemcut {

// Samples as the larger model will, with the same random numbers, so that the two agree far more often than by chance.
// The confidence grows with the token's margin over the runner-up. Changes `logits`.
DraftToken DraftFrom(std::span<float> logits, std::span<const int32_t> history, ChooseToken choose);

// Makes no draft for a text that exceeds the model's context or vocabulary.
class ModelDrafter : public Drafter {
 public:
  explicit ModelDrafter(std::unique_ptr<Model> model) : model_(std::move(model)) {}

  absl::Status Prefill(std::span<const int32_t> prompt) override;
  int64_t Backlog(std::span<const int32_t> tokens) const override;
  absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;

 private:
  // Rewinds the model to the prefix that it shares with all but the last of `tokens`. Returns the tokens that are left
  // to compute, or none if the model cannot take them.
  std::span<const int32_t> RewindTo(std::span<const int32_t> tokens);

  std::unique_ptr<Model> model_;
};

}  // namespace gemcut
