// Turns a conversation into a prompt with a checkpoint's own Jinja template, as transformers does.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "nlohmann/json_fwd.hpp"
#include "runtime/platform/status.h"
#include "runtime/text/tokenizer/prompt.h"

namespace gemcut {

namespace jinja {
struct Template;
}

struct ChatMessage {
  std::string role;
  std::string content;
  // The assistant's reasoning. The template decides whether the model sees it again.
  std::string thought = {};  // NOLINT(readability-redundant-member-init): it lets a list in braces leave this out.
  std::vector<std::string> media = {};  // The type of each part before the text: "image" or "audio".

  bool operator==(const ChatMessage&) const = default;
};

// The text that stands for an image or a sound in a prompt, by the type of its part.
using MediaMarkers = std::map<std::string, std::string>;

struct ChatOptions {
  // Variables such as "bos_token" and "eos_token", with their text. They are trusted, like the template itself.
  std::map<std::string, std::string> special_tokens;
  // Ends the prompt with the opening of the assistant's turn.
  bool add_generation_prompt = true;
  // Ends the prompt inside the last message, so that the model goes on with it.
  bool continue_final_message = false;
  // The variable "enable_thinking", or else "reasoning_effort". Without it, the template follows its own default.
  std::optional<bool> thinking;
  // Each part of these types gets one marker in the prompt, or else the conversation is refused. They are trusted.
  MediaMarkers markers = {};
};

struct RenderedChat {
  Prompt prompt;
  // For each marker in the prompt, which of the messages' media it stands for. A template or a repair may move them.
  std::vector<size_t> media = {};
};

// Cheap to copy, and safe to use from several threads at once.
class ChatTemplate {
 public:
  using Named = std::map<std::string_view, std::string_view>;

  // `text` is Jinja, the name of a built-in template, or JSON with a "chat_template". Errors give the line but not the
  // file, which the caller adds.
  static absl::StatusOr<ChatTemplate> Parse(std::string_view text);

  // Picks among the checkpoint's templates, `own`. `given` is a source or a name. If it is empty, the choice is
  // "tool_use" for a request with tools, and otherwise "default". Refuses a template that drops the user's text.
  static absl::StatusOr<ChatTemplate> Choose(const Named& own, std::string_view given, bool with_tools,
                                             const ChatOptions& options);

  // Whether `text` is one word, which as a template could only print itself.
  static bool IsName(std::string_view text) {
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
    return !text.empty() && text.size() <= 64 && absl::ascii_isalnum(text.front()) &&
           std::ranges::all_of(text, is_plain);
  }

  // Text that came from a message is in untrusted pieces of the prompt.
  //
  // If the template refuses the conversation or drops some of its text, the messages are repaired as
  // docs/chat-templates.md describes. If it refuses that too, the result is InvalidArgument with its own reason.
  absl::StatusOr<Prompt> Render(std::span<const ChatMessage> messages, const ChatOptions& options) const;

  // Renders any conversation. `variables` is an object with "messages", and optionally "tools" or anything else that
  // the template reads. All of it is untrusted, and none of it overrides `options`.
  absl::StatusOr<Prompt> RenderJson(const nlohmann::ordered_json& variables, const ChatOptions& options) const;

  // The same two, for a conversation with media.
  absl::StatusOr<RenderedChat> RenderWithMedia(std::span<const ChatMessage> messages, const ChatOptions& options) const;
  absl::StatusOr<RenderedChat> RenderJsonWithMedia(const nlohmann::ordered_json& variables,
                                                   const ChatOptions& options) const;

  std::string_view source() const { return *source_; }

  // Whether an earlier thought goes among the parts of a message's content, and not in "reasoning_content".
  bool takes_thought_as_part() const { return takes_thought_as_part_; }

  // Whether `thinking` makes any difference to a prompt.
  absl::StatusOr<bool> HasThinkingSwitch(ChatOptions options) const;

 private:
  ChatTemplate() = default;

  RenderedChat RenderOrThrow(const nlohmann::ordered_json& variables, const ChatOptions& options) const;
  bool DropsUsersText(const ChatOptions& options) const;

  std::shared_ptr<const std::string> source_;
  std::shared_ptr<const jinja::Template> parsed_;
  bool is_built_in_ = false;
  bool takes_thought_as_part_ = false;
};

}  // namespace gemcut
