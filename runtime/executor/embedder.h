// Runs an encoder, which turns each text into one vector. A reranker's text is a pair, and its vector is one score.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/executor/engine.h"
#include "runtime/executor/executor.h"

namespace gemcut {

std::optional<std::string> PromptNamed(const schema::Embedding& embedding, const std::string& name);

// Scales a vector to length one, unless it is zero.
void Normalize(std::span<float> vector);

// WithDefaults, for steps that take several whole texts.
absl::StatusOr<StepOptions> EncoderOptions(const EngineOptions& options, const schema::Model& model);

// Not thread-safe.
class Embedder {
 public:
  using Text = std::vector<int32_t>;
  // Takes the vector of texts[index]. It may change it, and must not keep it.
  using Sink = std::function<absl::Status(int64_t index, std::span<float> vector)>;

  // The context is the most tokens in a text. A text is never split, so one longer than a chunk has a step to itself.
  static absl::StatusOr<Embedder> Load(std::shared_ptr<const Artifact> artifact, const EngineOptions& options);

  int64_t size() const { return size_; }
  bool is_reranker() const { return score_ != schema::Score::None; }
  bool is_normalized() const { return is_normalized_; }
  TicketLock& turns() const { return executor_->options().pool->turns(); }  // Of its threads, which others may share.
  int64_t context_size() const { return executor_->options().context_size; }

  // Refuses a text that is empty, past the context, or has an id outside the vocabulary.
  absl::Status Check(const Text& text) const;

  // Gives `sink` the vectors of texts that pass Check, in order. The result is batch-invariant: a vector does not
  // depend on the other texts. A vector that is not finite is an error.
  absl::Status Embed(std::span<const Text> texts, const Sink& sink);

  // Runs one step of Embed, for the text at `first` and those that fit beside it. Returns the index of the next text.
  absl::StatusOr<int64_t> Step(std::span<const Text> texts, int64_t first, const Sink& sink);

  // The start of a vector, scaled to length one again if the model's vectors have that length.
  std::span<float> Shorten(std::span<float> vector, int64_t size) const;

 private:
  Embedder() = default;
  Batch Pack(std::span<const Text> texts) const;

  std::unique_ptr<Executor> executor_;
  const schema::EntryPoint* entry_ = nullptr;
  int64_t chunk_ = 0;
  int64_t size_ = 0;
  int64_t vocab_size_ = 0;
  bool is_normalized_ = false;
  schema::Score score_ = schema::Score::None;
};

}  // namespace gemcut
