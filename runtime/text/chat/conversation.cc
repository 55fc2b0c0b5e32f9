#include "runtime/text/chat/conversation.h"

#include "runtime/text/chat/prompt_limit.h"

namespace gemcut {

absl::StatusOr<Conversation::Request> Conversation::Ask(std::string question) {
  Request request;
  ASSIGN_OR_RETURN(request.ids, Encode(turns_, question));
  if (const int64_t budget = options_.context_size - options_.reply_room; std::ssize(request.ids) > budget) {
    // Dropping a turn forces a full prefill, so drop enough that the next turn fits too.
    while (std::ssize(request.ids) > budget * 3 / 4 && request.dropped_turns < std::ssize(turns_)) {
      ASSIGN_OR_RETURN(request.ids, Encode(std::span(turns_).subspan(++request.dropped_turns), question));
    }
  }
  RETURN_IF_ERROR(CheckCountedPromptFits(request.ids, options_.context_size, !options_.system.empty()));
  turns_.erase(turns_.begin(), turns_.begin() + request.dropped_turns);
  turns_.push_back({.question = std::move(question)});
  return request;
}

void Conversation::Answer(std::string answer, std::string thought) {
  turns_.back().answer = std::move(answer);
  turns_.back().thought = std::move(thought);
}

std::optional<std::string> Conversation::TakeBack() {
  if (turns_.empty()) return std::nullopt;
  std::string question = std::move(turns_.back().question);
  turns_.pop_back();
  return question;
}

absl::StatusOr<std::vector<int32_t>> Conversation::Encode(std::span<const Turn> earlier,
                                                          const std::string& question) const {
  std::vector<ChatMessage> messages;
  if (!options_.system.empty()) messages.push_back({"system", options_.system});
  for (const Turn& turn : earlier) {
    messages.push_back({"user", turn.question});
    // A reply that was cut while thinking has no answer, and some templates refuse an empty one.
    if (!turn.answer.empty()) messages.push_back({"assistant", turn.answer, turn.thought});
  }
  messages.push_back({"user", question});
  const ChatOptions options = {.special_tokens = tokenizer_.template_variables(), .thinking = options_.thinking};
  ASSIGN_OR_RETURN(const Prompt prompt, template_.Render(messages, options));
  return tokenizer_.Encode(prompt, {.parse_special = true, .max_tokens = CountedTokens(options_.context_size)});
}

}  // namespace gemcut
