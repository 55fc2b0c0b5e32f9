#include "runtime/speculative/assistant_drafter.h"

#include "runtime/executor/step_checks.h"
#include "runtime/speculative/model_drafter.h"

namespace gemcut {

absl::StatusOr<std::optional<DraftToken>> AssistantDrafter::Next(std::span<const int32_t> tokens, ChooseToken choose) {
  const absl::StatusOr<std::span<float>> logits = draft_(tokens);
  if (IsNotFinite(logits.status())) return std::nullopt;
  RETURN_IF_ERROR(logits.status());
  if (logits->empty()) return std::nullopt;
  return DraftFrom(*logits, tokens, choose);
}

}  // namespace gemcut
