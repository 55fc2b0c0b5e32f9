#include "runtime/engine/generator.h"

#include <algorithm>

#include "runtime/engine/stop_strings.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/text/context.h"
#include "runtime/text/reply_decoder.h"

namespace gemcut {
namespace {

class Generation {
 public:
  Generation(Model& model, const Tokenizer& tokenizer, std::span<const int32_t> prompt, const GenerateOptions& options)
      : model_(model),
        options_(options),
        sampler_(options.sampling),
        decoder_(tokenizer, prompt, options.position, options.split_thoughts),
        stop_strings_(options.stop_strings),
        tokens_(prompt.begin(), prompt.end()),
        reply_{.prompt_tokens = std::ssize(prompt)} {}

  absl::StatusOr<Reply> Run() {
    absl::Status status = Prefill();
    if (status.ok()) status = Decode();
    if (!status.ok() && !absl::IsCancelled(status)) return status;
    status.Update(Emit(decoder_.Flush()));
    status.Update(EmitAnswer(stop_strings_.Flush()));
    reply_.ended_in_thought = decoder_.thinking();
    if (!status.ok() && !absl::IsCancelled(status)) return status;
    if (!status.ok()) reply_.finish = Finish::kCancelled;
    return reply_;
  }

 private:
  // Brings the model to the end of the prompt, and samples the first token.
  absl::Status Prefill() {
    const Stopwatch stopwatch;
    const int64_t last = reply_.prompt_tokens - 1;  // Its logits are needed, so it always runs.
    const int64_t shared = std::ranges::mismatch(tokens_, model_.tokens()).in1 - tokens_.begin();
    model_.Rewind(std::min({shared, last, options_.reusable}));
    reply_.cached_tokens = std::ssize(model_.tokens());
    int64_t earlier = 0;
    const auto progress = [&](int64_t done) {
      if (options_.on_prefill) options_.on_prefill(earlier + done, reply_.prompt_tokens - reply_.cached_tokens);
    };
    // The next turn's prompt parts from this one where its thought begins, so the mark goes there.
    const auto mark = static_cast<int64_t>(decoder_.prompt_before_thought());
    if (reply_.cached_tokens < mark && mark <= last) {
      const auto before_thought = std::span(tokens_).first(mark).subspan(reply_.cached_tokens);
      RETURN_IF_ERROR(model_.Extend(before_thought, {.entry = Entry::kPrefill, .wanted = 0, .progress = progress}));
      earlier = std::ssize(before_thought);
      model_.Mark();
    }
    RETURN_IF_ERROR(SampleNext({.entry = Entry::kPrefill, .progress = progress}));
    if (mark > last) model_.Mark();
    ++reply_.sampled_tokens;
    if (options_.speculator) RETURN_IF_ERROR(options_.speculator->Start(std::span(tokens_).first(last + 1)));
    reply_.prefill_seconds = stopwatch.seconds();
    return absl::OkStatus();
  }

  absl::Status Decode() {
    const Stopwatch stopwatch;
    const int64_t limit = std::min(options_.max_tokens, model_.context_size() - reply_.prompt_tokens);
    for (size_t next = reply_.prompt_tokens; std::ranges::count(options_.stop_ids, tokens_[next]) == 0; ++next) {
      RETURN_IF_ERROR(Emit(decoder_.Push(tokens_[next])));
      if (stop_strings_.stopped()) break;
      if (reply_.sampled_tokens == limit) return absl::OkStatus();
      if (next + 1 < tokens_.size()) {
        ++reply_.guessed_tokens;
      } else {
        RETURN_IF_ERROR(options_.speculator ? Speculate(limit - reply_.sampled_tokens)
                                            : SampleNext({.entry = Entry::kDecode}));
      }
      ++reply_.sampled_tokens;
      reply_.decode_seconds = stopwatch.seconds();
    }
    reply_.finish = Finish::kStop;
    return absl::OkStatus();
  }

  // Runs the tokens that the model has not seen, and appends the next.
  absl::Status SampleNext(ExtendOptions step) {
    RETURN_IF_ERROR(CheckInterrupt());
    int32_t next = 0;
    step.leaders = Leaders();
    step.sink = [&](int64_t /*index*/, std::span<float> logits) {
      next = sampler_.Sample(logits, tokens_, reply_.prompt_tokens);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(model_.Extend(std::span(tokens_).subspan(model_.tokens().size()), step));
    tokens_.push_back(next);
    return absl::OkStatus();
  }

  absl::Status Speculate(int64_t most) {
    RETURN_IF_ERROR(CheckInterrupt());
    const auto choose = [&](std::span<float> logits, auto history) {
      return sampler_.Sample(logits, history, reply_.prompt_tokens);
    };
    return options_.speculator->Advance(model_, tokens_, most, choose, Leaders());
  }

  // Enough for the last row of a round of guesses.
  int32_t Leaders() const {
    const int64_t size = std::ssize(tokens_) + kShortRewind;
    return sampler_.Leaders(size, size - reply_.prompt_tokens);
  }

  absl::Status Emit(const ReplyChunk& chunk) {
    reply_.thought += chunk.thought;
    if (options_.on_thought && !chunk.thought.empty()) return options_.on_thought(chunk.thought);
    return EmitAnswer(stop_strings_.Push(chunk.answer));
  }

  absl::Status EmitAnswer(std::string_view text) {
    reply_.text += text;
    return options_.on_text && !text.empty() ? options_.on_text(text) : absl::OkStatus();
  }

  Model& model_;
  const GenerateOptions& options_;
  Sampler sampler_;
  ReplyDecoder decoder_;
  StopStrings stop_strings_;
  std::vector<int32_t> tokens_;  // The prompt, then the reply, which may run ahead of what has been emitted.
  Reply reply_;
};

SamplingOptions DefaultSampling(const schema::Generation& checkpoint) {
  // A publisher who states some settings means the others to be neutral. With none, cut the tail of unlikely tokens.
  if (!checkpoint.temperature() && !checkpoint.top_k() && !checkpoint.top_p() && !checkpoint.min_p()) {
    return {.temperature = 0.7F, .top_k = 40, .top_p = 0.9F};
  }
  return {.temperature = checkpoint.temperature().value_or(1),
          .top_k = std::max(0, checkpoint.top_k().value_or(0)),  // Some write -1 for all.
          .top_p = checkpoint.top_p().value_or(1),
          .min_p = checkpoint.min_p().value_or(0)};
}

}  // namespace

GenerateOptions DefaultGenerateOptions(const schema::Generation& checkpoint, const Tokenizer& tokenizer) {
  GenerateOptions options = {.sampling = DefaultSampling(checkpoint), .stop_ids = tokenizer.end_of_turn_ids()};
  options.sampling.repeat_penalty = checkpoint.repeat_penalty().value_or(1);
  for (const int32_t id : *checkpoint.suppressed_ids()) options.sampling.suppressed_ids.push_back(id);
  for (const int32_t id : *checkpoint.stop_ids()) options.stop_ids.push_back(id);
  return options;
}

absl::StatusOr<Reply> Generate(Model& model, const Tokenizer& tokenizer, std::span<const int32_t> prompt,
                               const GenerateOptions& options) {
  RETURN_IF_ERROR(CheckSampling(options.sampling));
  if (options.max_tokens < 1) return Invalid("the token limit is ", options.max_tokens, "; allow at least 1");
  if (prompt.empty()) return Invalid("the prompt is empty; give the model some text to continue");
  RETURN_IF_ERROR(CheckPromptFits(std::ssize(prompt), model.context_size()));
  return Generation(model, tokenizer, prompt, options).Run();
}

}  // namespace gemcut
