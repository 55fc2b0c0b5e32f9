// One reply as it grows: takes rows of logits, and gives tokens, text, thoughts and calls to tools.
#pragma once

#include <limits>
#include <optional>

#include "runtime/artifact/manifest_generated.h"
#include "runtime/sampling/logprobs.h"
#include "runtime/sampling/sampler.h"
#include "runtime/sampling/stop_strings.h"
#include "runtime/sampling/token_mask.h"
#include "runtime/text/reply/reply_decoder.h"
#include "runtime/text/toolcalls/call_splitter.h"

namespace gemcut {

inline constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

struct CompletionOptions {
  SamplingOptions sampling;
  int64_t max_tokens = kUnlimited;
  int64_t min_tokens = 0;  // No stop id or stop string ends a reply before it has this many.
  std::vector<int32_t> stop_ids;
  std::vector<std::string> stop_strings;  // UTF-8. Only an answer that is free text is searched.
  bool keeps_stop = false;                // Whether the text ends with what stopped it.
  StreamDecoder::Position position = StreamDecoder::Position::kStart;
  bool split_thoughts = true;  // Otherwise a thought is part of the text.
  std::optional<grammar::Rules> rules;
  const ToolStyle* tool_style = nullptr;  // Null if calls are text like any other.
  bool ends_at_first_call = false;
  std::optional<int> logprobs;  // Asks for those of each token outside a thought, and of this many of the likeliest.
};

// The checkpoint's own sampling, stop ids and suppressed tokens.
CompletionOptions DefaultCompletionOptions(const schema::Generation& checkpoint, const Tokenizer& tokenizer);

// Those that stop a reply, and the suppressed ones.
std::vector<int32_t> UnspokenIds(const CompletionOptions& options);

// Refuses options out of range, and a prompt that is empty or leaves no room.
absl::Status CheckCompletion(const CompletionOptions& options, int64_t prompt_tokens, int64_t context_size);

enum class Finish {
  kStop,       // At a stop id or a stop string, or where the rules end.
  kLength,     // At `max_tokens`, or with the context full.
  kCancelled,  // By Ctrl-C, or by a callback returning Cancelled.
};

// The texts are valid UTF-8.
struct Delta {
  std::string thought, text;
  std::vector<ToolCall> calls;
  std::vector<Logprobs> logprobs;

  bool empty() const { return thought.empty() && text.empty() && calls.empty() && logprobs.empty(); }
  void Append(Delta later);
  bool operator==(const Delta&) const = default;
};

class Completion {
 public:
  // The arguments must pass CheckCompletion.
  Completion(const Tokenizer& tokenizer, std::vector<int32_t> prompt, CompletionOptions options, int64_t context_size);

  std::span<const int32_t> tokens() const { return tokens_; }  // The prompt, and then the reply with any stop id.
  int64_t prompt_size() const { return prompt_size_; }
  int64_t reply_size() const { return std::ssize(tokens_) - prompt_size_; }
  int64_t thought_size() const { return thought_size_; }
  int64_t room() const { return limit_ - reply_size(); }
  const ReplyDecoder& decoder() const { return decoder_; }
  std::optional<Finish> finish() const { return finish_; }

  // How many of the highest logits Advance needs, up to the last row of a round of guesses. 0 for all.
  int32_t TopKNeeded() const;

  // Samples the next token, changing `logits`. Fails if the rules leave none.
  absl::Status Advance(LogitsRow logits);

  // The parts of Advance, for a caller that computes masks elsewhere. Under rules, a mask is pending at the start and
  // after each token. Once it is computed, Resume() either ends the reply or lets the next Sample() follow.
  absl::Status Sample(LogitsRow logits);
  std::shared_ptr<TokenMask> pending_mask() const { return is_mask_pending_ ? mask_ : nullptr; }
  void Resume();

  // What a drafter with these logits should guess after `history`.
  int32_t Guess(LogitsRow logits, std::span<const int32_t> history) {
    return sampler_.Sample(logits, history, prompt_size_);
  }

  // Ends the reply, which releases what was held back.
  void End(Finish finish);

  // What has come since the last call.
  Delta Take() { return std::exchange(delta_, {}); }

 private:
  void ComputeMask();
  void Spell(int32_t token);
  void Emit(const ReplyChunk& chunk);
  void Emit(TextAndCalls parts);

  Tokenizer tokenizer_;
  CompletionOptions options_;
  std::vector<int32_t> tokens_;
  int64_t prompt_size_, limit_, thought_size_ = 0;
  Sampler sampler_;
  std::shared_ptr<TokenMask> mask_;
  bool is_mask_pending_ = false;
  ReplyDecoder decoder_;
  std::optional<CallSplitter> splitter_;
  StopStrings stop_strings_;
  bool has_called_ = false;
  std::optional<Finish> finish_;
  Delta delta_;
};

}  // namespace gemcut
