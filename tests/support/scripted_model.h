// Models whose logits a test dictates, and a scheduler that drives them as `gemcut run` does.
#pragma once

#include <algorithm>

#include "runtime/scheduler/scheduler.h"
#include "tests/support/byte_tokenizer.h"

namespace gemcut {

// One sequence, with a global layer and a sliding one.
class OneSequenceModel : public BatchModel {
 public:
  static constexpr int64_t kPageTokens = 4, kWindow = 4;

  OneSequenceModel(int64_t context_size, int64_t vocab_size)
      : traits_{vocab_size, context_size, 1, context_size, true} {
    for (const int64_t window : {int64_t{0}, kWindow}) {
      pools_.emplace_back(window, kPageTokens, 1, CeilDiv(context_size, kPageTokens));
    }
  }

  Traits traits() const override { return traits_; }
  std::span<KvPages> pools() override { return pools_; }
  absl::Status CopyPage(const KvPages& /*pool*/, int32_t /*from*/, int32_t /*to*/) override { return absl::OkStatus(); }
  bool Fits(EntryKind /*entry*/, int64_t /*rows*/, int64_t /*wanted*/, int64_t /*length*/) const override {
    return true;
  }

  absl::StatusOr<Logits> Run(EntryKind entry, const Batch& batch) override {
    RETURN_IF_ERROR(BeginStep(entry, batch.rows()));
    (entry == EntryKind::Prefill ? prefilled : decoded) += batch.rows();
    EXPECT_LE(batch.positions.front(), std::ssize(tokens));
    EXPECT_LT(batch.positions.back(), traits_.context_size);
    tokens.resize(batch.positions.front());
    logits_.clear();
    for (int32_t row = 0; row < batch.rows(); ++row) {
      tokens.push_back(batch.tokens[row]);
      if (std::ranges::count(batch.wanted, row) != 0) logits_.push_back(NextLogits());
    }
    rows_.clear();
    for (std::vector<float>& row : logits_) rows_.push_back({row});
    return Logits(rows_);
  }

  std::vector<int32_t> tokens;  // Those that it has computed.
  int64_t prefilled = 0, decoded = 0;

 private:
  virtual absl::Status BeginStep(EntryKind entry, int64_t rows) = 0;
  virtual std::vector<float> NextLogits() = 0;

  Traits traits_;
  std::vector<KvPages> pools_;
  std::vector<std::vector<float>> logits_;
  std::vector<LogitsRow> rows_;
};

// Predicts the tokens of a script in turn, and then 'z'.
class ScriptedModel : public OneSequenceModel {
 public:
  explicit ScriptedModel(std::vector<int32_t> script, int64_t context_size = 64, int64_t vocab_size = kVocabulary)
      : OneSequenceModel(context_size, vocab_size), script_(std::move(script)) {}

  int steps_to_failure = -1;
  absl::Status failure;

 private:
  absl::Status BeginStep(EntryKind /*entry*/, int64_t /*rows*/) override {
    return steps_to_failure-- == 0 ? failure : absl::OkStatus();
  }

  std::vector<float> NextLogits() override {
    std::vector<float> logits(traits().vocab_size);
    logits[next_ < script_.size() ? script_[next_++] : kFirstByte + 'z'] = 50;
    return logits;
  }

  std::vector<int32_t> script_;
  size_t next_ = 0;
};

struct Reply : Outcome {
  std::string text, thought;
  std::vector<std::string> chunks;  // The text, as it came.
};

// Replies to one prompt at a time, and keeps the last one's cache.
class Replier {
 public:
  explicit Replier(BatchModel& model, SchedulerOptions options = {.prefix_caching = PrefixCaching::kLatest})
      : context_size_(model.traits().context_size), scheduler_(model, std::move(options)) {}

  absl::StatusOr<Reply> ReplyTo(const Tokenizer& tokenizer, std::vector<int32_t> prompt,
                                const CompletionOptions& options, int64_t max_cached_tokens = kUnlimited) {
    RETURN_IF_ERROR(CheckCompletion(options, std::ssize(prompt), context_size_));
    Reply reply = {};
    absl::StatusOr<Outcome> outcome;
    const auto on_delta = [&](const Delta& delta) {
      reply.thought += delta.thought;
      reply.text += delta.text;
      if (!delta.text.empty()) reply.chunks.push_back(delta.text);
    };
    scheduler_.Add({.completion = {tokenizer, {std::move(prompt)}, options, context_size_},
                    .max_cached_tokens = max_cached_tokens,
                    .keeps_cancelled_reply = true,
                    .on_delta = on_delta,
                    .on_end = [&](absl::StatusOr<Outcome> end) { outcome = std::move(end); }});
    while (!scheduler_.is_idle()) scheduler_.Step().IgnoreError();
    ASSIGN_OR_RETURN(static_cast<Outcome&>(reply), std::move(outcome));
    return reply;
  }

 private:
  int64_t context_size_;
  Scheduler scheduler_;
};

inline std::vector<int32_t> Then(std::vector<int32_t> ids, int32_t last) {
  ids.push_back(last);
  return ids;
}

inline CompletionOptions Defaults(const schema::GenerationT& checkpoint, const Tokenizer& tokenizer = ByteTokenizer()) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Generation::Pack(builder, &checkpoint));
  return DefaultCompletionOptions(*flatbuffers::GetRoot<schema::Generation>(builder.GetBufferPointer()), tokenizer);
}

}  // namespace gemcut
