#include "runtime/speculative/model_drafter.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "runtime/executor/step_checks.h"
#include "runtime/sampling/top_k.h"

namespace gemcut {

DraftToken DraftFrom(std::span<float> logits, std::span<const int32_t> history, ChooseToken choose) {
  constexpr std::array<float, kConfidenceLevels - 1> kMargins = {0, 0.5, 1, 2, 4};
  const int32_t token = choose({logits}, history);
  const float own = std::exchange(logits[token], -std::numeric_limits<float>::infinity());
  return {token, static_cast<int>(std::ranges::lower_bound(kMargins, own - MaxLogit(logits)) - kMargins.begin())};
}

int64_t ModelDrafter::Backlog(std::span<const int32_t> tokens) const {
  if (std::ssize(tokens) > model_->context_size()) return 0;
  return std::max<int64_t>(tokens.end() - std::ranges::mismatch(tokens, model_->tokens()).in1 - 1, 0);
}

std::span<const int32_t> ModelDrafter::RewindTo(std::span<const int32_t> tokens) {
  if (std::ssize(tokens) > model_->context_size()) return {};
  const int64_t shared = std::ranges::mismatch(tokens, model_->tokens()).in1 - tokens.begin();
  model_->Rewind(std::min<int64_t>(shared, std::ssize(tokens) - 1));
  const std::span<const int32_t> rest = tokens.subspan(model_->tokens().size());
  return std::ranges::max(rest) < model_->vocab_size() ? rest : std::span<const int32_t>();
}

absl::Status ModelDrafter::Prefill(std::span<const int32_t> prompt) {
  RETURN_IF_ERROR(model_->Extend(RewindTo(prompt), {.entry = EntryKind::Prefill, .wanted = 0}));
  model_->Mark();
  return absl::OkStatus();
}

absl::StatusOr<std::optional<DraftToken>> ModelDrafter::Next(std::span<const int32_t> tokens, ChooseToken choose) {
  std::optional<DraftToken> draft;
  const auto take = [&](int64_t /*index*/, LogitsRow logits) {
    draft = DraftFrom(logits.values, tokens, choose);
    return absl::OkStatus();
  };
  const std::span<const int32_t> rest = RewindTo(tokens);
  const EntryKind entry = std::ssize(rest) > kShortRewind + 1 ? EntryKind::Prefill : EntryKind::Decode;
  absl::Status status = model_->Extend(rest, {.entry = entry, .sink = take});
  if (!status.ok() && !IsNotFinite(status)) return status;
  return draft;
}

}  // namespace gemcut
