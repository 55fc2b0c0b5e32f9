// Writes the JSON that answers a completion request, whole or in chunks.
#pragma once

#include "runtime/scheduler/job.h"
#include "runtime/service/completion_request.h"
#include "runtime/service/lazy_text.h"

namespace gemcut::service {

class Answer {
 public:
  Answer(const CompletionRequest& request, Tokenizer tokenizer, const std::string& model_name);

  // Each choice's parts must come in order, and its end last.
  std::string Chunk(int choice, Delta delta, const Outcome* end);
  std::string UsageChunk() const;
  // This must outlive the text.
  LazyText Whole(std::vector<Delta> deltas, std::span<const Outcome> ends);

 private:
  struct Progress {
    bool has_begun = false;
    int calls = 0;
    size_t characters = 0;  // Of its tokens so far.
  };

  void AddChoice(LazyText& out, int choice, Delta delta, const Outcome* end);
  OrderedJson Message(Progress& progress, const Delta& delta);
  std::string IdFor(const ToolCall& call);
  std::string Usage() const;

  CompletionRequest request_;  // Without its prompts.
  Tokenizer tokenizer_;
  std::string head_;  // Up to the first choice.
  std::vector<Progress> progress_;
  int64_t prompt_tokens_ = 0, cached_tokens_ = 0, reply_tokens_ = 0, thought_tokens_ = 0;
};

}  // namespace gemcut::service
