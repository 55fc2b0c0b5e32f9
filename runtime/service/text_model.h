// What reading a request needs to know of a model that generates text.
#pragma once

#include "runtime/sampling/completion.h"
#include "runtime/service/semaphore.h"
#include "runtime/text/chat/conversation.h"
#include "runtime/text/reply/reply_rules.h"

namespace gemcut::service {

struct ChatSetup {
  std::string source;                      // A Jinja template, the name of one, or empty for the model's own.
  std::string system_prompt = {};          // For a chat that has no system message. Empty for none.
  std::optional<MediaPrompts> media = {};  // Without it, chats take only text.
};

// Safe to use from several threads.
struct TextModel {
  TextModel(const Tokenizer& its_tokenizer, const ChatSetup& setup, CompletionOptions its_defaults,
            int64_t its_vocab_size, int64_t its_context_size)
      : tokenizer(its_tokenizer),
        chat(ChatTemplate::Choose(tokenizer.chat_templates(), setup.source, /*with_tools=*/false,
                                  {.special_tokens = tokenizer.template_variables()})),
        chat_with_tools(ChatTemplate::Choose(tokenizer.chat_templates(), setup.source, /*with_tools=*/true,
                                             {.special_tokens = tokenizer.template_variables()})),
        tool_style(ToolStyleOf(chat_with_tools.ok() ? chat_with_tools->source() : "")),
        system_prompt(setup.system_prompt),
        media(setup.media.value_or(MediaPrompts(tokenizer))),
        defaults(std::move(its_defaults)),
        vocab_size(its_vocab_size),
        context_size(its_context_size),
        rules(tokenizer, static_cast<int32_t>(vocab_size), UnspokenIds(defaults)) {}

  bool takes_media() const { return media.CheckTakes(Modality::Image).ok() || media.CheckTakes(Modality::Audio).ok(); }

  Tokenizer tokenizer;
  absl::StatusOr<ChatTemplate> chat, chat_with_tools;
  const ToolStyle* tool_style;
  std::string system_prompt;
  MediaPrompts media;
  // A small file may decode to hundreds of megabytes, so few are decoded at once.
  mutable Semaphore decoders{2};
  CompletionOptions defaults;
  int64_t vocab_size, context_size;
  ReplyRules rules;
};

}  // namespace gemcut::service
