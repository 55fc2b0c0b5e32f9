#include "tools/gemcut/responder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/terminal.h"
#include "runtime/sampling/stored_sampling.h"
#include "runtime/scheduler/compiled_batch_model.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/media_files.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sampling_flags.h"
#include "tools/gemcut/speculation.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/word_wrap.h"

namespace gemcut::cli {
namespace {

constexpr int64_t kMostReplyRoom = 1024;

// "[prompt: 40 tokens, 31 cached, 512.0 tokens/s | reply: 9 tokens, 40.1 tokens/s | context: 49 of 8192]"
std::string SpeedLine(const Reply& reply, int64_t context_size) {
  const auto speed = [](int64_t tokens, double seconds) {
    return seconds > 0 ? absl::StrFormat(", %.1f tokens/s", static_cast<double>(tokens) / seconds) : "";
  };
  // The first token comes from the prompt's last step.
  return Cat("[prompt: ", reply.prompt_tokens, " tokens, ", reply.outcome.cached_tokens, " cached",
             speed(reply.prompt_tokens - reply.outcome.cached_tokens, reply.prefill_seconds),
             " | reply: ", reply.outcome.reply_tokens, " tokens",
             speed(reply.outcome.reply_tokens - 1, reply.decode_seconds),
             " | context: ", reply.prompt_tokens + reply.outcome.reply_tokens, " of ", context_size, "]\n");
}

// Shows a reply as it comes: the thought on stderr, dimmed on a terminal, and the answer on stdout.
class ReplyPrinter {
 public:
  // If it `wraps`, lines on a terminal end between words.
  explicit ReplyPrinter(bool wraps) : wraps_(wraps) {}

  void Thought(std::string_view text) {
    PrintThought(FitFor(stderr, text, thought_));
    thought_line_is_open_ = !text.ends_with('\n');
  }

  absl::Status Answer(std::string_view text) {
    EndThought();
    answer_line_is_open_ = !text.ends_with('\n');
    return Print(FitFor(stdout, text, answer_));
  }

  // Ends the lines that are open.
  absl::Status Finish() {
    EndThought();
    return std::exchange(answer_line_is_open_, false) ? Print(answer_.Flush(TerminalWidth(stdout)) + "\n")
                                                      : absl::OkStatus();
  }

 private:
  std::string FitFor(std::FILE* stream, std::string_view text, WordWrapper& wrapper) const {
    if (!IsTerminal(stream)) return std::string(text);
    return wraps_ ? wrapper.Add(Printable(text), TerminalWidth(stream)) : Printable(text);
  }

  // Each chunk restores the brightness, so that a killed process leaves the terminal as it was.
  static void PrintThought(std::string shown) {
    if (!shown.empty() && TerminalTakesEscapes(stderr)) shown = Cat("\x1b[2m", shown, "\x1b[22m");
    std::fwrite(shown.data(), 1, shown.size(), stderr);
  }

  void EndThought() {
    if (!std::exchange(thought_line_is_open_, false)) return;
    PrintThought(thought_.Flush(TerminalWidth(stderr)));
    std::fputc('\n', stderr);
  }

  bool wraps_;
  WordWrapper thought_, answer_;
  bool thought_line_is_open_ = false;
  bool answer_line_is_open_ = false;
};

}  // namespace

absl::StatusOr<Responder> Responder::Open(const RunOptions& options, std::optional<OrderedJson> schema) {
  ASSIGN_OR_RETURN(const DraftPlan plan, PlanDraft(options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kGenerator, plan.model, options.engine));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options.model));
  Responder responder(artifact, tokenizer);
  for (const MediaFile& file : options.media) RETURN_IF_ERROR(responder.media_.CheckTakes(ModalityOf(file)));
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, options.model, options.engine));
  responder.stored_ = DefaultsOf(artifact->manifest());
  if (engine.adapter && !engine.adapter->chat_template.empty())
    responder.stored_.chat_template = engine.adapter->chat_template;
  ASSIGN_OR_RETURN(responder.model_, LoadBatchModel(artifact, engine, /*sequences=*/1, /*pool_bytes=*/std::nullopt));
  SchedulerOptions scheduling = {.prefix_caching = PrefixCaching::kLatest, .has_mask_threads = false};
  if (!options.no_speculation) {
    ASSIGN_OR_RETURN(scheduling.speculator,
                     OpenSpeculators(options.model, options.engine, plan, *responder.model_, tokenizer, engine));
  }
  responder.scheduler_ = std::make_unique<Scheduler>(*responder.model_, std::move(scheduling));
  ASSIGN_OR_RETURN(responder.options_, WithSamplingFlags(StoredCompletionOptions(artifact->manifest(), tokenizer),
                                                         options.sampling, options.model.name));
  if (schema) {
    responder.shape_ = {.schema = std::move(schema), .may_think = options.think.value_or(!options.raw)};
    responder.rules_ =
        std::make_unique<ReplyRules>(tokenizer, responder.model_->traits().vocab_size, UnspokenIds(responder.options_));
  }
  responder.show_speed_ = options.stats || IsTerminal(stderr);
  return responder;
}

int64_t Responder::reply_room() const {
  return std::min({options_.max_tokens, context_size() / 4 + 1, kMostReplyRoom});
}

Conversation Responder::StartConversation(ChatTemplate chat_template, std::string system,
                                          std::optional<bool> think) const {
  return {tokenizer_, std::move(chat_template), {std::move(system), context_size(), reply_room(), think}, media_};
}

absl::StatusOr<Reply> Responder::Respond(TokenPrompt prompt, Form form) {
  const std::span<const int32_t> ids = prompt.tokens;
  CompletionOptions options = options_;
  if (rules_) {
    ASSIGN_OR_RETURN(options.rules, rules_->For(shape_, form == Form::kChat ? ids : std::span<const int32_t>()));
  }
  options.position = form == Form::kRaw ? StreamDecoder::Position::kContinuation : StreamDecoder::Position::kStart;
  options.split_thoughts = form == Form::kChat;
  RETURN_IF_ERROR(CheckCompletion(options, std::ssize(ids), context_size()));
  absl::StatusOr<Reply> reply = Generate({tokenizer_, std::move(prompt), std::move(options), context_size()}, form);
  if (reply.ok()) ReportEnd(*reply);
  return reply;
}

// Steps the scheduler on this thread, and prints the job's events as they come.
absl::StatusOr<Reply> Responder::Generate(Completion completion, Form form) {
  ProgressBar bar("reading the prompt");
  ReplyPrinter printer(/*wraps=*/form == Form::kChat && !rules_);
  Reply reply = {.prompt_tokens = completion.prompt_size()};
  absl::Status printed;
  absl::StatusOr<Outcome> outcome;
  bool is_prefilled = false;

  Job job = {.completion = std::move(completion), .keeps_cancelled_reply = true};
  job.is_cancelled = [&] { return !printed.ok() || !CheckInterrupt().ok(); };
  job.on_prefill = [&](PrefillProgress progress) {
    is_prefilled = progress.done == progress.total;
    if (!is_prefilled) bar.Update(progress.done - progress.cached, progress.total - progress.cached);
  };
  job.on_delta = [&](const Delta& delta) {
    bar.Clear();
    reply.thought += delta.thought;
    reply.text += delta.text;
    if (!delta.thought.empty()) printer.Thought(delta.thought);
    if (!delta.text.empty()) printed.Update(printer.Answer(delta.text));
  };
  job.on_end = [&](absl::StatusOr<Outcome> end) { outcome = std::move(end); };

  const Stopwatch stopwatch;
  scheduler_->Add(std::move(job));
  while (!scheduler_->is_idle()) {
    const bool decodes = is_prefilled;
    scheduler_->Step().IgnoreError();  // The job ends with the same error.
    if (decodes) {
      reply.decode_seconds = stopwatch.seconds() - reply.prefill_seconds;
    } else if (is_prefilled) {
      reply.prefill_seconds = stopwatch.seconds();
    }
  }
  bar.Clear();
  RETURN_IF_ERROR(printer.Finish());
  ASSIGN_OR_RETURN(reply.outcome, std::move(outcome));
  if (!printed.ok() && !absl::IsCancelled(printed)) return printed;
  if (!printed.ok()) reply.outcome.finish = Finish::kCancelled;
  return reply;
}

void Responder::ReportEnd(const Reply& reply) const {
  const Outcome& end = reply.outcome;
  const std::string_view when = end.ended_in_thought ? ", while the model was still thinking" : "";
  if (end.finish == Finish::kLength && end.reply_tokens == options_.max_tokens) {
    const bool is_stored = stored().max_tokens == options_.max_tokens;
    Notice(
        Cat("the reply was cut at ", is_stored ? "the artifact's " : "", "--max-tokens ", options_.max_tokens, when));
  } else if (end.finish == Finish::kLength) {
    Notice(Cat("the reply was cut because the context of ", context_size(), " tokens is full", when));
  } else if (end.finish == Finish::kStop && end.ended_in_thought) {
    Notice(Cat("the reply ended", when));
  }
  if (!show_speed_ || end.reply_tokens == 0) return;
  if (end.accepted_drafts > 0) std::fputs(Cat("[guessed ahead: ", end.accepted_drafts, " tokens]\n").c_str(), stderr);
  std::fputs(SpeedLine(reply, context_size()).c_str(), stderr);
}

}  // namespace gemcut::cli
