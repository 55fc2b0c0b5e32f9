// A loaded model that prints its replies: what a single prompt and a chat have in common.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/artifact/artifact.h"
#include "runtime/scheduler/generator.h"
#include "runtime/text/chat/conversation.h"
#include "runtime/text/reply/reply_rules.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

class Responder {
 public:
  // Every answer satisfies `schema`, if there is one.
  static absl::StatusOr<Responder> Open(const RunOptions& options, std::optional<OrderedJson> schema);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  int64_t context_size() const { return model_->context_size(); }
  std::string name() const { return artifact_->manifest().model()->name()->str(); }

  Conversation StartConversation(ChatTemplate chat_template, std::string system, std::optional<bool> think) const;

  // A raw prompt's continuation is printed whole, thoughts and all.
  enum class Form : uint8_t { kChat, kRaw, kRawAndEmpty };

  // Prints the reply as it comes, and then says if it was cut short.
  absl::StatusOr<Reply> Respond(std::span<const int32_t> prompt, Form form);

  // Makes the next reply to the same prompt a different draw.
  void NextSeed() { ++options_.sampling.seed; }

 private:
  Responder(std::shared_ptr<const Artifact> artifact, Tokenizer tokenizer)
      : artifact_(std::move(artifact)), tokenizer_(std::move(tokenizer)) {}

  void ReportEnd(const Reply& reply) const;

  std::shared_ptr<const Artifact> artifact_;
  Tokenizer tokenizer_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Speculator> speculator_;  // Null for none.
  CompletionOptions options_;
  int64_t reusable_ = kUnlimited;
  ReplyShape shape_;
  std::unique_ptr<ReplyRules> rules_;  // Null for any text.
  bool show_speed_ = false;
};

}  // namespace gemcut::cli
