// Drafts with the assistant that was compiled with a model.
#pragma once

#include <functional>

#include "runtime/speculative/drafter.h"

namespace gemcut {

class AssistantDrafter : public Drafter {
 public:
  // Gives the assistant's logits after all of `tokens`, or none if it cannot draft there.
  using Draft = std::function<absl::StatusOr<std::span<float>>(std::span<const int32_t> tokens)>;

  explicit AssistantDrafter(Draft draft) : draft_(std::move(draft)) {}

  absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) override;

 private:
  Draft draft_;
};

}  // namespace gemcut
