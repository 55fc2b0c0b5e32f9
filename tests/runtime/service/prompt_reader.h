// Reads requests as far as their prompts, over a vocabulary of bytes.
#pragma once

#include "runtime/service/prompt_fields.h"
#include "tests/support/byte_tokenizer.h"

namespace gemcut::service {

class PromptReader {
 public:
  explicit PromptReader(std::string_view chat_template, int64_t context = 1 << 16,
                        const Tokenizer& tokenizer = ByteTokenizer(), std::vector<schema::TowerT> towers = {})
      : model_(tokenizer, {std::string(chat_template), "", MediaPrompts(tokenizer, std::move(towers))}, {}, kVocabulary,
               context) {}

  const TextModel& model() const { return model_; }

  // The prompt spelled out, or "PARAM! MESSAGE CODE".
  std::string Prompt(const OrderedJson& request) const {
    const Field body(request);
    try {
      std::string text;
      for (const int32_t id : body["prompt"] ? ReadTextPrompt(body["prompt"], body, model_)
                                             : ReadChatPrompt(body, model_, request.contains("tools")).prompt.tokens) {
        text += model_.tokenizer.TokenText(id);
      }
      return text;
    } catch (const ApiError& error) {
      return Cat(error.param, "! ", error.message, " ", error.code);
    }
  }

  std::string PromptOf(std::string_view request) const { return Prompt(Must(ParseJsonText(request, "the body"))); }

 private:
  TextModel model_;
};

}  // namespace gemcut::service
