// The turns of a chat, and the prompt that they make.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/text/chat/chat_template.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "runtime/towers/media_prompts.h"

namespace gemcut {

using MediaList = std::vector<std::shared_ptr<const Medium>>;

// The type of a message's part that holds such a medium, as chat templates name it.
inline const char* PartTypeOf(Modality modality) { return modality == Modality::Image ? "image" : "audio"; }

class Conversation {
 public:
  struct Options {
    std::string system;  // Empty for no system message. It is never dropped.
    int64_t context_size = 0;
    int64_t reply_room = 0;        // Old turns are dropped to leave this many tokens for the reply.
    std::optional<bool> thinking;  // As in ChatOptions.
  };

  struct Question {
    std::string text;
    MediaList media = {};  // They come before the text.
  };

  struct Turn {
    Question question;
    std::string answer;
    std::string thought;
  };

  struct Request {
    TokenPrompt prompt;
    int64_t dropped_turns = 0;
  };

  // Without `media`, it takes only text.
  Conversation(Tokenizer tokenizer, ChatTemplate chat_template, Options options, std::optional<MediaPrompts> media = {})
      : tokenizer_(std::move(tokenizer)),
        media_(media ? *std::move(media) : MediaPrompts(tokenizer_)),
        template_(std::move(chat_template)),
        options_(std::move(options)) {}

  // Starts a turn, and returns the prompt for its answer. An error leaves the conversation as it was.
  absl::StatusOr<Request> Ask(Question question);

  // Ends the turn that Ask started.
  void Answer(std::string answer, std::string thought = {});

  // Removes the last turn and returns its question, if there is one.
  std::optional<Question> TakeBack();

  void Clear() { turns_.clear(); }

  const std::string& system() const { return options_.system; }
  void set_system(std::string system) { options_.system = std::move(system); }
  void set_reply_room(int64_t tokens) { options_.reply_room = tokens; }

 private:
  absl::StatusOr<TokenPrompt> Encode(std::span<const Turn> earlier, const Question& question) const;

  Tokenizer tokenizer_;
  MediaPrompts media_;
  ChatTemplate template_;
  Options options_;
  std::vector<Turn> turns_;
};

}  // namespace gemcut
