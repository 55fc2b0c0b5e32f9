// Models that recite a text, on a made-up clock.
#pragma once

#include "runtime/executor/step_checks.h"
#include "tests/support/scripted_model.h"

namespace gemcut {

struct StepCost {
  double step = 1;
  double row = 0.1;  // For each but the first.
  double prefill_row = 0;

  double SecondsOf(EntryKind entry, int64_t rows) const {
    return entry == EntryKind::Decode ? step + row * static_cast<double>(rows - 1)
                                      : prefill_row * static_cast<double>(rows);
  }
};

// Continues `text` if `tokens` are a start of it, and otherwise says '?'. The next letter is a close second.
inline std::vector<float> Recite(std::span<const int32_t> text, std::span<const int32_t> tokens) {
  const auto [mine, theirs] = std::ranges::mismatch(tokens, text);
  const int32_t next = mine == tokens.end() && theirs != text.end() ? *theirs : kFirstByte + '?';
  std::vector<float> logits(kVocabulary, -50);
  logits[next] = 0;
  logits[next + 1] = -5;
  return logits;
}

class Reciter : public OneSequenceModel {
 public:
  Reciter(std::string_view text, int64_t context_size, double& clock, StepCost cost)
      : OneSequenceModel(context_size, kVocabulary), text_(ByteIds(text)), clock_(clock), cost_(cost) {}

  int32_t overflowing = -1;  // No logits of a step that has this token are finite.
  int overflows = 0;

  absl::StatusOr<Logits> Run(EntryKind entry, const Batch& batch) override {
    is_overflowing_ = std::ranges::count(batch.tokens, overflowing) != 0;
    overflows += is_overflowing_ ? 1 : 0;
    return OneSequenceModel::Run(entry, batch);
  }

 private:
  absl::Status BeginStep(EntryKind entry, int64_t rows) override {
    clock_ += cost_.SecondsOf(entry, rows);
    return absl::OkStatus();
  }
  std::vector<float> NextLogits() override {
    return is_overflowing_ ? std::vector<float>(kVocabulary, NAN) : Recite(text_, tokens);
  }

  std::vector<int32_t> text_;
  double& clock_;
  StepCost cost_;
  bool is_overflowing_ = false;
};

class DraftReciter : public Model {
 public:
  DraftReciter(std::string_view text, int64_t context_size, double& clock, StepCost cost)
      : text_(ByteIds(text)), context_size_(context_size), clock_(clock), cost_(cost) {}

  int64_t vocab_size() const override { return kVocabulary; }
  int64_t context_size() const override { return context_size_; }
  std::span<const int32_t> tokens() const override { return tokens_; }

  absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) override {
    if (tokens.empty()) return absl::OkStatus();
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    EXPECT_LE(std::ssize(tokens_), context_size_);
    clock_ += cost_.SecondsOf(options.entry, std::ssize(tokens));
    prefilled += options.entry == EntryKind::Prefill ? std::ssize(tokens) : 0;
    if (options.wanted == 0) return absl::OkStatus();
    std::vector<float> logits = Recite(text_, tokens_);
    return options.sink(std::ssize(tokens) - 1, {logits});
  }

  void Mark() override {}
  void Rewind(int64_t length) override { tokens_.resize(std::ssize(tokens_) - length > kShortRewind ? 0 : length); }

  int64_t prefilled = 0;

 private:
  std::vector<int32_t> text_, tokens_;
  int64_t context_size_;
  double& clock_;
  StepCost cost_;
};

}  // namespace gemcut
