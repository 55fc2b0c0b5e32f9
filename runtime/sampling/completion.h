// The state of one reply: it takes rows of logits, and gives tokens, text, thoughts and tool calls.
#pragma once

#include <limits>
#include <optional>

#include "runtime/artifact/manifest_generated.h"
#include "runtime/kv/token_prompt.h"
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
  bool split_thoughts = true;             // Otherwise a thought is part of the text.
  std::optional<grammar::Rules> rules;    // For constrained decoding.
  const ToolStyle* tool_style = nullptr;  // Null if tool calls are not parsed.
  bool ends_at_first_call = false;
  std::optional<int> logprobs;  // If set, each token outside a thought gets logprobs, with this many alternatives.
  bool scores_prompt = false;   // Whether the prompt's tokens get them too, and a stop id. The first one's is NaN.
};

// The checkpoint's own sampling, stop ids and suppressed tokens.
CompletionOptions DefaultCompletionOptions(const schema::Generation& checkpoint, const Tokenizer& tokenizer);

// The stop ids and the suppressed ids, whose text never appears in a reply.
std::vector<int32_t> UnspokenIds(const CompletionOptions& options);

// Refuses options out of range, and a prompt that is empty or leaves no room.
absl::Status CheckCompletion(const CompletionOptions& options, int64_t prompt_tokens, int64_t context_size);

enum class Finish {
  kStop,       // At a stop id or a stop string, or where the rules end.
  kLength,     // At `max_tokens`, or with the context full.
  kCancelled,  // By Ctrl-C, or because the job was cancelled.
};

// What a reply has gained since the last delta. The texts are valid UTF-8.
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
  Completion(const Tokenizer& tokenizer, TokenPrompt prompt, CompletionOptions options, int64_t context_size);

  // Teacher forcing, for a benchmark: the reply is `forced` whatever the logits are, and has no text. Every token of it
  // is decoded, and asks for `top_k` logits.
  Completion(TokenPrompt prompt, std::vector<int32_t> forced, int32_t top_k);

  // The prompt, with the reply and any stop id appended to its tokens.
  const TokenPrompt& sequence() const { return sequence_; }
  std::span<const int32_t> tokens() const { return sequence_.tokens; }
  int64_t prompt_size() const { return prompt_size_; }
  int64_t reply_size() const { return std::ssize(tokens()) - prompt_size_; }
  int64_t thought_size() const { return thought_size_; }
  int64_t room() const { return limit_ - reply_size(); }
  std::optional<Finish> finish() const { return finish_; }
  const std::string& stop_string() const { return stop_strings_.found(); }

  // As in ReplyDecoder.
  bool is_thinking() const { return decoder_ && decoder_->thinking(); }
  int64_t prompt_before_thought() const {
    return decoder_ ? static_cast<int64_t>(decoder_->prompt_before_thought()) : prompt_size_;
  }

  // How many of the highest logits Sample needs, for any row of the next step, drafts included. 0 for all.
  int32_t TopKNeeded() const;

  // How many of the rows before position `end` are still needed for the prompt's logprobs.
  int64_t UnscoredRows(int64_t end) const {
    return options_.scores_prompt ? std::max<int64_t>(0, std::min(end, prompt_size_ - 1) - scored_rows_) : 0;
  }
  // Takes the next of those rows.
  void ScorePrompt(std::span<const float> logits);

  // Appends the next token, changing `logits`. No mask may be pending. Fails if the rules allow no token.
  absl::Status Sample(LogitsRow logits);

  // Under constrained decoding, a mask is pending at the start and after each token. Either call ComputeMask(), or
  // compute the mask on another thread and then call OnMaskReady(). Both may end the reply.
  std::shared_ptr<TokenMask> pending_mask() const { return is_mask_pending_ ? mask_ : nullptr; }
  void ComputeMask();
  void OnMaskReady();

  // Samples from a drafter's logits, with the random number that the reply will use after `history`.
  int32_t SampleDraft(LogitsRow logits, std::span<const int32_t> history) {
    return sampler_.Sample(logits, history, prompt_size_);
  }

  // Ends the reply, and adds any text that was held back to the delta.
  void End(Finish finish);

  Delta Take() { return std::exchange(delta_, {}); }

 private:
  void AppendForced();
  void Detokenize(int32_t token);
  void Emit(const ReplyChunk& chunk);
  void Emit(TextAndCalls parts);

  CompletionOptions options_;
  TokenPrompt sequence_;
  std::vector<int32_t> forced_;
  int64_t prompt_size_, limit_, thought_size_ = 0, scored_rows_ = 0;
  Sampler sampler_;
  std::shared_ptr<TokenMask> mask_;
  bool is_mask_pending_ = false;
  std::optional<Tokenizer> tokenizer_;  // Under teacher forcing there is neither a tokenizer nor a decoder.
  std::optional<ReplyDecoder> decoder_;
  std::optional<CallSplitter> splitter_;
  StopStrings stop_strings_;
  bool has_called_ = false;
  std::optional<Finish> finish_;
  Delta delta_;
};

}  // namespace gemcut
