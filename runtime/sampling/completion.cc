#include "runtime/sampling/completion.h"

#include <algorithm>
#include <cmath>

#include "runtime/executor/model.h"
#include "runtime/text/chat/prompt_limit.h"

namespace gemcut {
namespace {

SamplingOptions DefaultSampling(const schema::Generation& checkpoint) {
  // If a checkpoint states some settings, the others are neutral. If it states none, the unlikely tail is cut.
  if (!checkpoint.temperature() && !checkpoint.top_k() && !checkpoint.top_p() && !checkpoint.min_p()) {
    return {.temperature = 0.7F, .top_k = 40, .top_p = 0.9F};
  }
  return {.temperature = checkpoint.temperature().value_or(1),
          .top_k = std::max(0, checkpoint.top_k().value_or(0)),  // Some write -1 for all.
          .top_p = checkpoint.top_p().value_or(1),
          .min_p = checkpoint.min_p().value_or(0)};
}

}  // namespace

CompletionOptions DefaultCompletionOptions(const schema::Generation& checkpoint, const Tokenizer& tokenizer) {
  CompletionOptions options = {.sampling = DefaultSampling(checkpoint), .stop_ids = tokenizer.end_of_turn_ids()};
  options.sampling.repeat_penalty = checkpoint.repeat_penalty().value_or(1);
  options.sampling.repeat_window = checkpoint.repeat_window().value_or(options.sampling.repeat_window);
  for (const int32_t id : *checkpoint.suppressed_ids()) options.sampling.suppressed_ids.push_back(id);
  for (const int32_t id : *checkpoint.stop_ids()) options.stop_ids.push_back(id);
  return options;
}

std::vector<int32_t> UnspokenIds(const CompletionOptions& options) {
  std::vector<int32_t> ids = options.stop_ids;
  std::ranges::copy(options.sampling.suppressed_ids, std::back_inserter(ids));
  return ids;
}

absl::Status CheckCompletion(const CompletionOptions& options, int64_t prompt_tokens, int64_t context_size) {
  RETURN_IF_ERROR(CheckSampling(options.sampling));
  if (options.max_tokens < 0) return Invalid("the token limit is ", options.max_tokens, "; allow 0 or more");
  if (prompt_tokens == 0) return Invalid("the prompt is empty; give the model some text to continue");
  return CheckPromptFits(prompt_tokens, context_size);
}

void Delta::Append(Delta later) {
  thought += later.thought;
  text += later.text;
  std::ranges::move(later.calls, std::back_inserter(calls));
  std::ranges::move(later.logprobs, std::back_inserter(logprobs));
}

Completion::Completion(const Tokenizer& tokenizer, TokenPrompt prompt, CompletionOptions options, int64_t context_size)
    : options_(std::move(options)),
      sequence_(std::move(prompt)),
      prompt_size_(std::ssize(tokens())),
      limit_(std::min(options_.max_tokens, context_size - prompt_size_)),
      sampler_(options_.sampling),
      tokenizer_(tokenizer),
      decoder_(std::in_place, tokenizer, tokens(), options_.position, options_.split_thoughts) {
  if (!options_.rules || options_.rules->has_free_text)
    stop_strings_ = StopStrings(options_.stop_strings, options_.keeps_stop);
  is_mask_pending_ = options_.rules && limit_ > 0;
  if (is_mask_pending_) mask_ = std::make_shared<TokenMask>(*options_.rules, options_.stop_ids);
  if (options_.tool_style != nullptr) splitter_.emplace(*options_.tool_style);
  if (options_.scores_prompt) delta_.logprobs.push_back({{tokens().front(), NAN}, {}});
}

Completion::Completion(TokenPrompt prompt, std::vector<int32_t> forced, int32_t top_k)
    : sequence_(std::move(prompt)),
      forced_(std::move(forced)),
      prompt_size_(std::ssize(tokens())),
      limit_(std::ssize(forced_)),
      sampler_({.top_k = top_k}) {
  if (limit_ > 0) AppendForced();
}

void Completion::AppendForced() { sequence_.tokens.push_back(forced_[reply_size()]); }

int32_t Completion::TopKNeeded() const {
  if (mask_ || options_.logprobs || reply_size() < options_.min_tokens) return 0;
  return sampler_.TopKNeeded(std::ssize(tokens()) + kShortRewind, reply_size() + kShortRewind);
}

void Completion::ScorePrompt(std::span<const float> logits) {
  delta_.logprobs.push_back(LogprobsOf(logits, tokens()[++scored_rows_], options_.logprobs.value_or(0)));
}

void Completion::ComputeMask() {
  if (!is_mask_pending_) return;
  mask_->Compute();
  OnMaskReady();
}

absl::Status Completion::Sample(LogitsRow logits) {
  GEMCUT_CHECK(!is_mask_pending_);
  if (room() == 0) {
    End(Finish::kLength);
    return absl::OkStatus();
  }
  if (!forced_.empty()) {
    AppendForced();
    return absl::OkStatus();
  }
  GEMCUT_CHECK(logits.is_whole() || TopKNeeded() != 0);
  // Logprobs are those of the model's own logits, so they need a copy of any that will change.
  std::span<const float> unchanged = logits.values;
  std::vector<float> copy;
  if (options_.logprobs && (mask_ || reply_size() < options_.min_tokens || sampler_.ChangesLogits())) {
    copy.assign(unchanged.begin(), unchanged.end());
    unchanged = copy;
  }
  if (mask_) RETURN_IF_ERROR(mask_->Apply(logits.values));
  for (const int32_t id : options_.stop_ids) {
    if (float* logit = logits.Find(id); logit != nullptr && reply_size() < options_.min_tokens) *logit = -INFINITY;
  }
  const int32_t token = sampler_.Sample(logits, tokens(), prompt_size_);
  if (mask_ && std::isinf(logits.values[token])) {
    return Invalid("every token that the schema allows next is banned; ban fewer with logit_bias");
  }
  sequence_.tokens.push_back(token);
  // Inside a constrained value, a stop id is ordinary text.
  if (std::ranges::count(options_.stop_ids, token) != 0 && (!mask_ || mask_->may_end())) {
    if (options_.keeps_stop) Detokenize(token);
    // lm-eval asks for one token after the text that it scores, and always drops the last logprob.
    if (options_.scores_prompt) delta_.logprobs.push_back(LogprobsOf(unchanged, token, options_.logprobs.value_or(0)));
    End(Finish::kStop);
    return absl::OkStatus();
  }

  const bool was_thinking = decoder_->thinking();
  Detokenize(token);
  if (was_thinking || decoder_->thinking()) {
    ++thought_size_;
  } else if (options_.logprobs) {
    delta_.logprobs.push_back(LogprobsOf(unchanged, token, *options_.logprobs));
  }
  if (stop_strings_.stopped() || (has_called_ && options_.ends_at_first_call)) {
    End(Finish::kStop);
  } else if (mask_) {
    mask_->Push(token);
    is_mask_pending_ = true;
  } else if (room() == 0) {
    End(Finish::kLength);
  }
  return absl::OkStatus();
}

void Completion::OnMaskReady() {
  is_mask_pending_ = false;
  if (mask_->is_finished()) {
    End(Finish::kStop);
  } else if (room() == 0) {
    End(Finish::kLength);
  }
}

// A control token has no text, but the splitter must see those that mark a call.
void Completion::Detokenize(int32_t token) {
  const std::string_view name = tokenizer_->TokenText(token);
  // Gemma 4 may call a tool without having closed its thought.
  const bool opens_gemma_call =
      splitter_ && options_.tool_style->kind == ToolStyle::kGemma && name == options_.tool_style->opener;
  if (opens_gemma_call && decoder_->thinking()) Emit(decoder_->Push(decoder_->markers()->closer));
  if (!splitter_ || decoder_->thinking() || !tokenizer_->IsControl(token) ||
      std::ranges::count(kToolMarkers, name) == 0) {
    Emit(decoder_->Push(token));
    return;
  }
  Emit(decoder_->Flush());
  Emit(splitter_->Push(name));
}

void Completion::Emit(const ReplyChunk& chunk) {
  delta_.thought += chunk.thought;
  Emit(splitter_ ? splitter_->Push(chunk.answer) : TextAndCalls{.text = chunk.answer});
}

void Completion::Emit(TextAndCalls parts) {
  delta_.text += reply_size() < options_.min_tokens ? parts.text : stop_strings_.Push(parts.text);
  for (ToolCall& call : parts.calls) {
    if (stop_strings_.stopped() || (has_called_ && options_.ends_at_first_call)) break;
    delta_.calls.push_back(std::move(call));
    has_called_ = true;
  }
}

void Completion::End(Finish finish) {
  if (decoder_) Emit(decoder_->Flush());
  if (splitter_) Emit(splitter_->Flush());
  delta_.text += stop_strings_.Flush();
  finish_ = finish;
}

}  // namespace gemcut
