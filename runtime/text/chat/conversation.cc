#include "runtime/text/chat/conversation.h"

#include "runtime/text/chat/prompt_limit.h"

namespace gemcut {

absl::StatusOr<Conversation::Request> Conversation::Ask(Question question) {
  Request request;
  int64_t media = std::ssize(question.media);
  for (const Turn& turn : turns_) media += std::ssize(turn.question.media);
  while (media > kMostMedia && request.dropped_turns < std::ssize(turns_))
    media -= std::ssize(turns_[request.dropped_turns++].question.media);
  ASSIGN_OR_RETURN(request.prompt, Encode(std::span(turns_).subspan(request.dropped_turns), question));
  const std::vector<int32_t>& ids = request.prompt.tokens;
  if (const int64_t budget = options_.context_size - options_.reply_room; std::ssize(ids) > budget) {
    // Dropping a turn forces a full prefill, so drop enough that the next turn fits too.
    while (std::ssize(ids) > budget * 3 / 4 && request.dropped_turns < std::ssize(turns_)) {
      ASSIGN_OR_RETURN(request.prompt, Encode(std::span(turns_).subspan(++request.dropped_turns), question));
    }
  }
  RETURN_IF_ERROR(CheckCountedPromptFits(request.prompt, options_.context_size, !options_.system.empty()));
  turns_.erase(turns_.begin(), turns_.begin() + request.dropped_turns);
  turns_.push_back({.question = std::move(question)});
  return request;
}

void Conversation::Answer(std::string answer, std::string thought) {
  turns_.back().answer = std::move(answer);
  turns_.back().thought = std::move(thought);
}

std::optional<Conversation::Question> Conversation::TakeBack() {
  if (turns_.empty()) return std::nullopt;
  Question question = std::move(turns_.back().question);
  turns_.pop_back();
  return question;
}

absl::StatusOr<TokenPrompt> Conversation::Encode(std::span<const Turn> earlier, const Question& question) const {
  std::vector<ChatMessage> messages;
  MediaList media;
  ChatOptions options = {.special_tokens = tokenizer_.template_variables(), .thinking = options_.thinking};
  const auto add_question = [&](const Question& asked) {
    messages.push_back({"user", asked.text});
    for (const std::shared_ptr<const Medium>& medium : asked.media) {
      messages.back().media.emplace_back(PartTypeOf(medium->modality()));
      options.markers[PartTypeOf(medium->modality())] = media_.Marker(medium->modality());
      media.push_back(medium);
    }
  };
  for (const std::shared_ptr<const Medium>& medium : question.media)
    RETURN_IF_ERROR(media_.CheckTakes(medium->modality()));
  if (!options_.system.empty()) messages.push_back({"system", options_.system});
  for (const Turn& turn : earlier) {
    add_question(turn.question);
    // A reply that was cut while thinking has no answer, and some templates refuse an empty one.
    if (!turn.answer.empty()) messages.push_back({"assistant", turn.answer, turn.thought});
  }
  add_question(question);
  ASSIGN_OR_RETURN(const RenderedChat chat, template_.RenderWithMedia(messages, options));
  MediaList placed;
  for (const size_t index : chat.media) placed.push_back(media[index]);
  return media_.Encode(chat.prompt, placed,
                       {.parse_special = true, .max_tokens = CountedTokens(options_.context_size)});
}

}  // namespace gemcut
