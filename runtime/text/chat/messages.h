// A conversation as a template's values, whose texts can be followed into the prompt.
#pragma once

#include <vector>

#include "runtime/text/chat/values.h"

namespace gemcut::chat {

inline constexpr std::string_view kLeavesOutUser = "it leaves out the user's message";

class TracedMessages {
 public:
  // Each message must be a dict with a role. Throws jinja::Error, and needs a jinja::Budget.
  TracedMessages(const List& messages, bool continues_last);

  const List& list() const { return messages_; }

  // The prompt that a template's output gives. It ends inside the last message, if that is continued.
  Text PromptOf(Text output) const;

  // Whether the prompt has something of each text from the system, the user and the tools, and, with
  // `assistants_parts`, of each part from the assistant. Throws if it lacks a system text or the user's last.
  bool IsWhole(const Text& prompt, bool assistants_parts) const;

 private:
  enum class Speaker : uint8_t { kNobody, kSystem, kUser, kTool, kAssistant };

  Value Prepare(const Value& message);
  Value Trace(const Value& content, Speaker speaker);

  List messages_;
  bool continues_last_;
  std::vector<Speaker> speakers_;  // By origin. Each traced text has one of its own.
  size_t last_of_user_ = 0;
};

}  // namespace gemcut::chat
