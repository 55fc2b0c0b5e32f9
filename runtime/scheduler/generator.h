// Continues a prompt, one sampled token at a time.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "runtime/executor/model.h"
#include "runtime/sampling/completion.h"
#include "runtime/speculative/speculator.h"

namespace gemcut {

struct GenerateOptions : CompletionOptions {
  // The most cached tokens to reuse. Set it where the rows that `decode` made must not stand in for `prefill`'s.
  int64_t reusable = kUnlimited;
  Speculator* speculator = nullptr;                                  // Optional. It changes only the speed.
  std::function<void(int64_t done, int64_t total)> on_prefill = {};  // Optional.
  // Optional. They get the answer and the thought, in chunks of valid UTF-8.
  std::function<absl::Status(std::string_view text)> on_text = {}, on_thought = {};
};

struct Reply {
  std::string text;     // The answer.
  std::string thought;  // What a reasoning model wrote between its markers.
  bool ended_in_thought = false;
  Finish finish = Finish::kLength;
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;   // The part of the prompt that needed no work.
  int64_t sampled_tokens = 0;  // A stop id counts.
  int64_t guessed_tokens = 0;  // Those of them that needed no step of their own.
  double prefill_seconds = 0;  // Until the first token was sampled.
  double decode_seconds = 0;   // From then until the last was.
};

// Reuses whatever the model has cached of `prompt`, and marks its end, which is where another try or the next turn
// returns to. The prompt and the reply together never pass the context.
absl::StatusOr<Reply> Generate(Model& model, const Tokenizer& tokenizer, std::span<const int32_t> prompt,
                               const GenerateOptions& options);

}  // namespace gemcut
