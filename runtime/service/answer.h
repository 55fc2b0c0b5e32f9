// Writes the JSON that answers a completion request, whole or in chunks.
#pragma once

#include "runtime/scheduler/job.h"
#include "runtime/service/completion_request.h"

namespace gemcut::service {

class Answer {
 public:
  Answer(const CompletionRequest& request, Tokenizer tokenizer, const std::string& model_name);

  // Each choice's parts must come in order, and its end last.
  OrderedJson Chunk(int choice, const Delta& delta, const Outcome* end);
  OrderedJson UsageChunk() const;
  OrderedJson Whole(std::span<const Delta> deltas, std::span<const Outcome> ends);

 private:
  struct Progress {
    bool has_begun = false;
    int calls = 0;
    size_t characters = 0;  // Of its tokens so far.
  };

  OrderedJson Choice(int choice, const Delta& delta, const Outcome* end);
  OrderedJson Message(Progress& progress, const Delta& delta);
  std::string IdFor(const ToolCall& call);
  OrderedJson ChatLogprobs(std::span<const Logprobs> tokens) const;
  OrderedJson TextLogprobs(Progress& progress, std::span<const Logprobs> tokens) const;
  OrderedJson Envelope(OrderedJson choices, bool has_usage) const;

  CompletionRequest request_;  // Without its prompts.
  Tokenizer tokenizer_;
  OrderedJson head_;
  std::vector<Progress> progress_;
  int64_t prompt_tokens_ = 0, cached_tokens_ = 0, reply_tokens_ = 0, thought_tokens_ = 0;
};

}  // namespace gemcut::service
