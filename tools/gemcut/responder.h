// A loaded model that prints its replies: what a single prompt and a chat have in common.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/artifact/artifact.h"
#include "runtime/artifact/defaults.h"
#include "runtime/scheduler/scheduler.h"
#include "runtime/text/chat/conversation.h"
#include "runtime/text/reply/reply_rules.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

struct Reply {
  std::string text, thought;
  Outcome outcome;
  int64_t prompt_tokens;
  double prefill_seconds;  // Until the first token was sampled.
  double decode_seconds;   // From then until the last was.
};

class Responder {
 public:
  // Every answer satisfies `schema`, if there is one.
  static absl::StatusOr<Responder> Open(const RunOptions& options, std::optional<OrderedJson> schema);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const MediaPrompts& media() const { return media_; }
  int64_t context_size() const { return model_->traits().context_size; }
  const schema::DefaultsT& stored() const { return stored_; }  // With an adapter's chat template, if it has one.
  std::string name() const { return artifact_->manifest().model()->name()->str(); }

  Conversation StartConversation(ChatTemplate chat_template, std::string system, std::optional<bool> think) const;

  // A raw prompt's continuation is printed as it is, with no thought split off.
  enum class Form : uint8_t { kChat, kRaw, kRawAndEmpty };

  // Prints the reply as it comes, and then says if it was cut short.
  absl::StatusOr<Reply> Respond(TokenPrompt prompt, Form form);

  // The tokens that a chat leaves free for a reply.
  int64_t reply_room() const;
  CompletionOptions& options() { return options_; }

  // Makes the next reply to the same prompt use other random numbers.
  void NextSeed() { ++options_.sampling.seed; }

 private:
  Responder(std::shared_ptr<const Artifact> artifact, Tokenizer tokenizer)
      : artifact_(std::move(artifact)), tokenizer_(std::move(tokenizer)), media_(artifact_->manifest(), tokenizer_) {}

  absl::StatusOr<Reply> Generate(Completion completion, Form form);
  void ReportEnd(const Reply& reply) const;

  std::shared_ptr<const Artifact> artifact_;
  Tokenizer tokenizer_;
  MediaPrompts media_;
  schema::DefaultsT stored_;
  std::unique_ptr<BatchModel> model_;
  std::unique_ptr<Scheduler> scheduler_;
  CompletionOptions options_;
  ReplyShape shape_;
  std::unique_ptr<ReplyRules> rules_;  // Null without a schema.
  bool show_speed_ = false;
};

}  // namespace gemcut::cli
