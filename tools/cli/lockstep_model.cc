#include "tools/cli/lockstep_model.h"

#include <algorithm>

#include "runtime/engine/sampler.h"
#include "runtime/engine/step_checks.h"
#include "runtime/engine/stepper.h"

namespace gemcut::cli {
namespace {

class LockstepModel : public Model {
 public:
  LockstepModel(std::unique_ptr<Stepper> stepper, int32_t sequences, int64_t vocab_size, EngineOptions options)
      : stepper_(std::move(stepper)), sequences_(sequences), vocab_size_(vocab_size), options_(std::move(options)) {}

  int64_t vocab_size() const override { return vocab_size_; }
  int64_t context_size() const override { return options_.context_size; }
  std::span<const int32_t> tokens() const override { return tokens_; }
  CacheBytes cache_bytes() const override { return stepper_->cache().touched(); }

  absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) override {
    GEMCUT_CHECK(length() + std::ssize(tokens) <= context_size());
    const bool decodes = options.entry == Entry::kDecode;
    ASSIGN_OR_RETURN(const auto* entry, stepper_->FindEntry(decodes ? "decode" : "prefill"));
    while (!tokens.empty()) {
      int64_t rows = decodes ? 1 : std::min(options_.chunk, std::ssize(tokens));
      while (rows > 1 && stepper_->BufferBytes(*entry, rows, 0, length() + rows) > kBufferBudget) rows /= 2;
      const auto chunk = tokens.first(rows);
      RETURN_IF_ERROR(decodes ? DecodeTogether(*entry, chunk.front()) : PrefillInTurn(*entry, chunk));
      tokens_.insert(tokens_.end(), chunk.begin(), chunk.end());
      tokens = tokens.subspan(rows);
      Trim();
    }
    return absl::OkStatus();
  }

  void Mark() override { mark_ = length(); }

  void Rewind(int64_t to) override {
    if (to >= length()) return;
    mark_ = mark_ <= to ? mark_ : 0;
    tokens_.resize(mark_);
    Trim();
  }

 private:
  int64_t length() const { return std::ssize(tokens_); }

  void Trim() {
    for (int32_t sequence = 0; sequence < sequences_; ++sequence) stepper_->cache().Trim(sequence, length(), mark_);
  }

  // The tokens differ between sequences, or they would all choose the same experts.
  void AddRow(Batch& batch, int32_t sequence, int64_t position, int32_t token) const {
    batch.tokens.push_back(static_cast<int32_t>(RandomFraction(token, sequence) * static_cast<double>(vocab_size_)));
    batch.positions.push_back(static_cast<int32_t>(position));
    batch.sequences.push_back(sequence);
  }

  absl::Status DecodeTogether(const schema::EntryPoint& entry, int32_t token) {
    Batch batch;
    for (int32_t sequence = 0; sequence < sequences_; ++sequence) AddRow(batch, sequence, length(), token);
    batch.wanted = batch.sequences;
    ASSIGN_OR_RETURN(const float* logits, stepper_->Run(entry, batch));
    return CheckFinite(std::span(logits, sequences_ * vocab_size_), "logits");
  }

  absl::Status PrefillInTurn(const schema::EntryPoint& entry, std::span<const int32_t> tokens) {
    for (int32_t sequence = 0; sequence < sequences_; ++sequence) {
      Batch batch;
      for (int64_t i = 0; i < std::ssize(tokens); ++i) AddRow(batch, sequence, length() + i, tokens[i]);
      RETURN_IF_ERROR(stepper_->Run(entry, batch).status());
      stepper_->cache().Trim(sequence, length() + std::ssize(tokens), mark_);
    }
    return absl::OkStatus();
  }

  std::unique_ptr<Stepper> stepper_;
  int32_t sequences_;
  int64_t vocab_size_;
  EngineOptions options_;
  std::vector<int32_t> tokens_;
  int64_t mark_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> LoadLockstep(std::shared_ptr<const Artifact> artifact, int32_t sequences,
                                                    const EngineOptions& options) {
  const schema::Model& model = *artifact->manifest().model();
  ASSIGN_OR_RETURN(const EngineOptions chosen, WithDefaults(options, model));
  ASSIGN_OR_RETURN(auto stepper, Stepper::Create(std::move(artifact), {chosen.pool, sequences, chosen.context_size}));
  return std::make_unique<LockstepModel>(std::move(stepper), sequences, model.vocab_size(), chosen);
}

}  // namespace gemcut::cli
