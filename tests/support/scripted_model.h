// A model whose reply a test dictates.
#pragma once

#include <algorithm>

#include "runtime/scheduler/generator.h"
#include "tests/support/byte_tokenizer.h"

namespace gemcut {

// Predicts the tokens of a script in turn, and then 'z'. As with sliding layers, it can go back only a few tokens, or
// to its mark.
class ScriptedModel : public Model {
 public:
  explicit ScriptedModel(std::vector<int32_t> script, int64_t context_size = 64, int64_t vocab_size = kVocabulary)
      : script_(std::move(script)), context_size_(context_size), vocab_size_(vocab_size) {}

  int64_t vocab_size() const override { return vocab_size_; }
  int64_t context_size() const override { return context_size_; }
  std::span<const int32_t> tokens() const override { return tokens_; }

  absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) override {
    if (steps_to_failure-- == 0) return failure;
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    EXPECT_LE(std::ssize(tokens_), context_size_);
    (options.entry == Entry::kPrefill ? prefilled : decoded) += std::ssize(tokens);
    if (options.wanted == 0) return absl::OkStatus();
    std::vector<float> logits(vocab_size_);
    logits[next_ < script_.size() ? script_[next_++] : kFirstByte + 'z'] = 50;
    return options.sink(std::ssize(tokens) - 1, {logits});
  }

  void Mark() override { mark_ = std::ssize(tokens_); }

  void Rewind(int64_t length) override {
    if (length < std::ssize(tokens_) - 2) length = length >= mark_ - 1 ? std::min(length, mark_) : 0;
    tokens_.resize(length);
    mark_ = std::min(mark_, length);
  }

  int64_t prefilled = 0;
  int64_t decoded = 0;
  int steps_to_failure = -1;
  absl::Status failure;

 private:
  std::vector<int32_t> script_;
  size_t next_ = 0;
  int64_t context_size_;
  int64_t vocab_size_;
  std::vector<int32_t> tokens_;
  int64_t mark_ = 0;
};

inline std::vector<int32_t> Then(std::vector<int32_t> ids, int32_t last) {
  ids.push_back(last);
  return ids;
}

inline GenerateOptions Defaults(const schema::GenerationT& checkpoint, const Tokenizer& tokenizer = ByteTokenizer()) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Generation::Pack(builder, &checkpoint));
  return {DefaultCompletionOptions(*flatbuffers::GetRoot<schema::Generation>(builder.GetBufferPointer()), tokenizer)};
}

}  // namespace gemcut
