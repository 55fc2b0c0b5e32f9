#include "tools/gemcut/responder.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "runtime/platform/terminal.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/reply_printer.h"
#include "tools/gemcut/sampling_flags.h"
#include "tools/gemcut/speculation.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

constexpr int64_t kMostReplyRoom = 1024;

// "[prompt: 40 tokens, 31 cached, 512.0 tokens/s | reply: 9 tokens, 40.1 tokens/s | context: 49 of 8192]"
std::string SpeedLine(const Reply& reply, int64_t context_size) {
  const auto speed = [](int64_t tokens, double seconds) {
    return seconds > 0 ? absl::StrFormat(", %.1f tokens/s", static_cast<double>(tokens) / seconds) : "";
  };
  // The first token comes from the prompt's last step.
  return Cat("[prompt: ", reply.prompt_tokens, " tokens, ", reply.cached_tokens, " cached",
             speed(reply.prompt_tokens - reply.cached_tokens, reply.prefill_seconds),
             " | reply: ", reply.sampled_tokens, " tokens", speed(reply.sampled_tokens - 1, reply.decode_seconds),
             " | context: ", reply.prompt_tokens + reply.sampled_tokens, " of ", context_size, "]\n");
}

}  // namespace

absl::StatusOr<Responder> Responder::Open(const RunOptions& options, std::optional<OrderedJson> schema) {
  ASSIGN_OR_RETURN(const DraftPlan plan, PlanDraft(options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenGenerator(plan.model, options.engine));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options.model));
  Responder responder(artifact, tokenizer);
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(options.model, options.engine));
  ASSIGN_OR_RETURN(responder.model_, LoadModel(artifact, engine));
  ASSIGN_OR_RETURN(responder.speculator_, OpenSpeculator(options, plan, *responder.model_, tokenizer, engine));
  ASSIGN_OR_RETURN(responder.options_,
                   WithSamplingFlags(DefaultCompletionOptions(*artifact->manifest().generation(), tokenizer),
                                     options.sampling, options.model.name));
  if (schema) {
    responder.shape_ = {.schema = std::move(schema), .may_think = options.think.value_or(!options.raw)};
    responder.rules_ =
        std::make_unique<ReplyRules>(tokenizer, responder.model_->vocab_size(), UnspokenIds(responder.options_));
  }
  responder.show_speed_ = options.stats || IsTerminal(stderr);
  return responder;
}

Conversation Responder::StartConversation(ChatTemplate chat_template, std::string system,
                                          std::optional<bool> think) const {
  const int64_t context_size = model_->context_size();
  const int64_t reply_room = std::min({options_.max_tokens, context_size / 4 + 1, kMostReplyRoom});
  return {tokenizer_, std::move(chat_template), {std::move(system), context_size, reply_room, think}};
}

absl::StatusOr<Reply> Responder::Respond(std::span<const int32_t> prompt, Form form) {
  ProgressBar bar("reading the prompt");
  ReplyPrinter printer;
  GenerateOptions options = {options_};
  options.reusable = reusable_;
  if (rules_) {
    ASSIGN_OR_RETURN(options.rules, rules_->For(shape_, form == Form::kChat ? prompt : std::span<const int32_t>()));
  }
  options.position = form == Form::kRaw ? StreamDecoder::Position::kContinuation : StreamDecoder::Position::kStart;
  options.split_thoughts = form == Form::kChat;
  options.speculator = speculator_.get();
  options.on_prefill = [&](int64_t done, int64_t total) {
    if (done < total) bar.Update(done, total);
  };
  options.on_text = [&](std::string_view text) {
    bar.Clear();
    return printer.Answer(text);
  };
  options.on_thought = [&](std::string_view text) {
    bar.Clear();
    return printer.Thought(text);
  };
  absl::StatusOr<Reply> reply = Generate(*model_, tokenizer_, prompt, options);
  bar.Clear();
  if (!EntryPointsAgree(artifact_->manifest())) reusable_ = std::ssize(prompt);
  RETURN_IF_ERROR(printer.Finish());
  if (reply.ok()) ReportEnd(*reply);
  return reply;
}

void Responder::ReportEnd(const Reply& reply) const {
  const std::string_view when = reply.ended_in_thought ? ", while the model was still thinking" : "";
  if (reply.finish == Finish::kLength && reply.sampled_tokens == options_.max_tokens) {
    Notice(Cat("the reply was cut at --max-tokens ", options_.max_tokens, when));
  } else if (reply.finish == Finish::kLength) {
    Notice(Cat("the reply was cut because the context of ", model_->context_size(), " tokens is full", when));
  } else if (reply.finish == Finish::kStop && reply.ended_in_thought) {
    Notice(Cat("the reply ended", when));
  }
  if (!show_speed_ || reply.sampled_tokens == 0) return;
  if (reply.guessed_tokens > 0) std::fputs(Cat("[guessed ahead: ", reply.guessed_tokens, " tokens]\n").c_str(), stderr);
  std::fputs(SpeedLine(reply, model_->context_size()).c_str(), stderr);
}

}  // namespace gemcut::cli
