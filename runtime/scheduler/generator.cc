#include "runtime/scheduler/generator.h"

#include <algorithm>

#include "runtime/platform/interrupt.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {
namespace {

class Generation {
 public:
  Generation(Model& model, const Tokenizer& tokenizer, std::span<const int32_t> prompt, const GenerateOptions& options)
      : model_(model),
        options_(options),
        completion_(tokenizer, {prompt.begin(), prompt.end()}, options, model.context_size()),
        reply_{.prompt_tokens = std::ssize(prompt)} {}

  absl::StatusOr<Reply> Run() {
    Note(Prefill());
    const Stopwatch stopwatch;
    while (!is_over()) {
      Note(options_.speculator ? Speculate() : SampleNext({.entry = Entry::kDecode}));
      reply_.decode_seconds = stopwatch.seconds();
    }
    if (!status_.ok() && !absl::IsCancelled(status_)) return status_;
    if (!completion_.finish()) completion_.End(Finish::kCancelled);
    Note(Emit());
    if (!status_.ok() && !absl::IsCancelled(status_)) return status_;
    reply_.finish = status_.ok() ? *completion_.finish() : Finish::kCancelled;
    reply_.ended_in_thought = completion_.decoder().thinking();
    reply_.sampled_tokens = completion_.reply_size();
    return reply_;
  }

 private:
  void Note(const absl::Status& status) { status_.Update(status); }
  bool is_over() const { return !status_.ok() || completion_.finish(); }

  // Brings the model to the end of the prompt, and samples the first token.
  absl::Status Prefill() {
    const Stopwatch stopwatch;
    const std::vector prompt(completion_.tokens().begin(), completion_.tokens().end());
    const int64_t last = reply_.prompt_tokens - 1;  // Its logits are needed, so it always runs.
    const int64_t shared = std::ranges::mismatch(prompt, model_.tokens()).in1 - prompt.begin();
    model_.Rewind(std::min({shared, last, options_.reusable}));
    reply_.cached_tokens = std::ssize(model_.tokens());
    int64_t earlier = 0;
    const auto progress = [&](int64_t done) {
      if (options_.on_prefill) options_.on_prefill(earlier + done, reply_.prompt_tokens - reply_.cached_tokens);
    };
    // The next turn's prompt parts from this one where its thought begins, so the mark goes there.
    const auto mark = static_cast<int64_t>(completion_.decoder().prompt_before_thought());
    if (reply_.cached_tokens < mark && mark <= last) {
      const auto before_thought = std::span(prompt).first(mark).subspan(reply_.cached_tokens);
      RETURN_IF_ERROR(model_.Extend(before_thought, {.entry = Entry::kPrefill, .wanted = 0, .progress = progress}));
      earlier = std::ssize(before_thought);
      model_.Mark();
    }
    RETURN_IF_ERROR(SampleNext({.entry = Entry::kPrefill, .progress = progress}));
    if (mark > last) model_.Mark();
    if (options_.speculator && !is_over()) RETURN_IF_ERROR(options_.speculator->Start(prompt));
    reply_.prefill_seconds = stopwatch.seconds();
    return absl::OkStatus();
  }

  // Runs the tokens that the model has not seen, and appends the next.
  absl::Status SampleNext(ExtendOptions step) {
    RETURN_IF_ERROR(CheckInterrupt());
    step.top_k = completion_.TopKNeeded();
    step.sink = [&](int64_t /*index*/, LogitsRow logits) { return completion_.Advance(logits); };
    const std::vector unread(completion_.tokens().begin() + std::ssize(model_.tokens()), completion_.tokens().end());
    RETURN_IF_ERROR(model_.Extend(unread, step));
    Note(Emit());
    return absl::OkStatus();
  }

  absl::Status Speculate() {
    RETURN_IF_ERROR(CheckInterrupt());
    std::vector tokens(completion_.tokens().begin(), completion_.tokens().end());
    const size_t certain = tokens.size();
    const auto guess = [&](LogitsRow logits, auto history) { return completion_.Guess(logits, history); };
    // After a step that failed, a row may come twice.
    const auto choose = [&](LogitsRow logits, auto history) {
      if (history.size() == completion_.tokens().size() && !is_over()) {
        Note(completion_.Advance(logits));
        Note(Emit());
        reply_.guessed_tokens += history.size() > certain ? 1 : 0;
      }
      return completion_.tokens()[std::min(history.size(), completion_.tokens().size() - 1)];
    };
    return options_.speculator->Advance(model_, tokens, completion_.room(), guess, choose, completion_.TopKNeeded());
  }

  absl::Status Emit() {
    const Delta delta = completion_.Take();
    reply_.thought += delta.thought;
    reply_.text += delta.text;
    if (options_.on_thought && !delta.thought.empty()) RETURN_IF_ERROR(options_.on_thought(delta.thought));
    return options_.on_text && !delta.text.empty() ? options_.on_text(delta.text) : absl::OkStatus();
  }

  Model& model_;
  const GenerateOptions& options_;
  Completion completion_;
  absl::Status status_;
  Reply reply_;
};

}  // namespace

absl::StatusOr<Reply> Generate(Model& model, const Tokenizer& tokenizer, std::span<const int32_t> prompt,
                               const GenerateOptions& options) {
  RETURN_IF_ERROR(CheckCompletion(options, std::ssize(prompt), model.context_size()));
  return Generation(model, tokenizer, prompt, options).Run();
}

}  // namespace gemcut
