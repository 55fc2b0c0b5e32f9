#include "tools/gemcut/lockstep_model.h"

#include <algorithm>

#include "runtime/executor/executor.h"
#include "runtime/sampling/sampler.h"

namespace gemcut::cli {
namespace {

class LockstepModel : public Model {
 public:
  LockstepModel(std::unique_ptr<Executor> executor, int32_t sequences, int64_t vocab_size)
      : executor_(std::move(executor)), sequences_(sequences), vocab_size_(vocab_size) {}

  int64_t vocab_size() const override { return vocab_size_; }
  int64_t context_size() const override { return executor_->options().context_size; }
  Placement placement() const override { return executor_->placement(); }
  std::span<const int32_t> tokens() const override { return tokens_; }
  CacheBytes cache_bytes() const override { return executor_->cache().touched(); }

  absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) override {
    GEMCUT_CHECK(length() + std::ssize(tokens) <= context_size());
    const bool decodes = options.entry == Entry::kDecode;
    ASSIGN_OR_RETURN(const auto* entry, executor_->FindEntry(decodes ? "decode" : "prefill"));
    while (!tokens.empty()) {
      const int64_t rows = decodes ? 1 : executor_->RowsThatFit(*entry, std::ssize(tokens), 0, length());
      const auto chunk = tokens.first(rows);
      RETURN_IF_ERROR(decodes ? DecodeTogether(*entry, chunk.front(), options.top_k) : PrefillInTurn(*entry, chunk));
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
    for (int32_t sequence = 0; sequence < sequences_; ++sequence) executor_->cache().Trim(sequence, length(), mark_);
  }

  // The tokens differ between sequences, or they would all choose the same experts.
  void AddRow(Batch& batch, int32_t sequence, int64_t position, int32_t token) const {
    batch.tokens.push_back(static_cast<int32_t>(RandomFraction(token, sequence) * static_cast<double>(vocab_size_)));
    batch.positions.push_back(static_cast<int32_t>(position));
    batch.sequences.push_back(sequence);
  }

  absl::Status DecodeTogether(const schema::EntryPoint& entry, int32_t token, int32_t top_k) {
    Batch batch = {.top_k = top_k};
    for (int32_t sequence = 0; sequence < sequences_; ++sequence) AddRow(batch, sequence, length(), token);
    batch.wanted = batch.sequences;
    return executor_->RunForLogits(entry, batch).status();
  }

  absl::Status PrefillInTurn(const schema::EntryPoint& entry, std::span<const int32_t> tokens) {
    for (int32_t sequence = 0; sequence < sequences_; ++sequence) {
      Batch batch;
      for (int64_t i = 0; i < std::ssize(tokens); ++i) AddRow(batch, sequence, length() + i, tokens[i]);
      RETURN_IF_ERROR(executor_->Run(entry, batch).status());
      executor_->cache().Trim(sequence, length() + std::ssize(tokens), mark_);
    }
    return absl::OkStatus();
  }

  std::unique_ptr<Executor> executor_;
  int32_t sequences_;
  int64_t vocab_size_;
  std::vector<int32_t> tokens_;
  int64_t mark_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> LoadLockstep(std::shared_ptr<const Artifact> artifact, int32_t sequences,
                                                    const EngineOptions& options) {
  const schema::Model& model = *artifact->manifest().model();
  ASSIGN_OR_RETURN(const StepOptions chosen, WithDefaults(options, model, sequences));
  ASSIGN_OR_RETURN(auto executor, Executor::Create(std::move(artifact), chosen));
  return std::make_unique<LockstepModel>(std::move(executor), sequences, model.vocab_size());
}

}  // namespace gemcut::cli
