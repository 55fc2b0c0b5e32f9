// What reading a request needs to know of a model that generates text.
#pragma once

#include "runtime/engine/completion.h"
#include "runtime/text/chat_template.h"
#include "runtime/text/reply_rules.h"

namespace gemcut::service {

// Safe to use from several threads.
struct TextModel {
  // `chat_source` is a Jinja template, or empty.
  TextModel(const Tokenizer& its_tokenizer, std::string_view chat_source, CompletionOptions its_defaults,
            int64_t its_vocab_size, int64_t its_context_size)
      : tokenizer(its_tokenizer),
        chat(chat_source.empty()
                 ? Invalid("the model has no chat template; give one with --chat-template, or use /v1/completions")
                 : ChatTemplate::Parse(chat_source)),
        tool_style(ToolStyleOf(chat_source)),
        defaults(std::move(its_defaults)),
        vocab_size(its_vocab_size),
        context_size(its_context_size),
        rules(tokenizer, static_cast<int32_t>(vocab_size), UnspokenIds(defaults)) {}

  Tokenizer tokenizer;
  absl::StatusOr<ChatTemplate> chat;
  const ToolStyle* tool_style;
  CompletionOptions defaults;
  int64_t vocab_size, context_size;
  ReplyRules rules;
};

}  // namespace gemcut::service
