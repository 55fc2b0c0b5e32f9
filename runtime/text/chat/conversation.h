// The turns of a chat, and the prompt that they make.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/text/chat/chat_template.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

class Conversation {
 public:
  struct Options {
    std::string system;  // Empty for no system message. It is never dropped.
    int64_t context_size = 0;
    int64_t reply_room = 0;        // Old turns are dropped to leave this many tokens for the reply.
    std::optional<bool> thinking;  // As in ChatOptions.
  };

  struct Request {
    std::vector<int32_t> ids;
    int64_t dropped_turns = 0;
  };

  Conversation(Tokenizer tokenizer, ChatTemplate chat_template, Options options)
      : tokenizer_(std::move(tokenizer)), template_(std::move(chat_template)), options_(std::move(options)) {}

  // Starts a turn, and returns the prompt for its answer. An error leaves the conversation as it was.
  absl::StatusOr<Request> Ask(std::string question);

  // Ends the turn that Ask started.
  void Answer(std::string answer, std::string thought = {});

  // Removes the last turn and returns its question, if there is one.
  std::optional<std::string> TakeBack();

  void Clear() { turns_.clear(); }

 private:
  struct Turn {
    std::string question;
    std::string answer;
    std::string thought;
  };

  absl::StatusOr<std::vector<int32_t>> Encode(std::span<const Turn> earlier, const std::string& question) const;

  Tokenizer tokenizer_;
  ChatTemplate template_;
  Options options_;
  std::vector<Turn> turns_;
};

}  // namespace gemcut
