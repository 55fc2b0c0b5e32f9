// Turns a conversation into a prompt with a checkpoint's own Jinja template, as transformers does.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "nlohmann/json_fwd.hpp"
#include "runtime/platform/status.h"
#include "runtime/text/prompt.h"

namespace gemcut {

namespace jinja {
struct Template;
}

struct ChatMessage {
  std::string role;
  std::string content;
  // An assistant's. The template decides whether the model sees it again.
  std::string thought = {};  // NOLINT(readability-redundant-member-init): it lets a list in braces leave this out.

  bool operator==(const ChatMessage&) const = default;
};

struct ChatOptions {
  // Variables such as "bos_token" and "eos_token", with their text. They are trusted, like the template itself.
  std::map<std::string, std::string> special_tokens;
  // Ends the prompt with the opening of the assistant's turn.
  bool add_generation_prompt = true;
  // The variable "enable_thinking". Without it, the template follows its own default.
  std::optional<bool> thinking;
};

// Cheap to copy, and safe to use from several threads at once.
class ChatTemplate {
 public:
  // Errors give the line but not the file, which the caller adds.
  static absl::StatusOr<ChatTemplate> Parse(std::string_view source);

  // Text that came from a message is in untrusted pieces of the prompt.
  //
  // If the template refuses the conversation or drops a system message, the messages are merged as
  // docs/chat-templates.md describes. If it refuses that too, the result is InvalidArgument with its own reason.
  absl::StatusOr<Prompt> Render(std::span<const ChatMessage> messages, const ChatOptions& options) const;

  // The same for any conversation. `variables` is an object with "messages", and perhaps "tools" or whatever else the
  // template reads, such as "enable_thinking". All of it is untrusted, and none of it overrides `options`.
  absl::StatusOr<Prompt> RenderJson(const nlohmann::ordered_json& variables, const ChatOptions& options) const;

  // Whether an earlier thought goes among the parts of a message's content, and not in "reasoning_content".
  bool takes_thought_as_part() const { return takes_thought_as_part_; }

  // Whether `thinking` makes any difference to a prompt.
  absl::StatusOr<bool> HasThinkingSwitch(ChatOptions options) const;

 private:
  ChatTemplate() = default;

  std::shared_ptr<const jinja::Template> parsed_;
  bool takes_thought_as_part_ = false;
};

}  // namespace gemcut
