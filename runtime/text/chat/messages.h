// A conversation as template values, tagged so that each text can be traced into the prompt.
#pragma once

#include <vector>

#include "runtime/text/chat/markers.h"

namespace gemcut::chat {

inline constexpr std::string_view kLeavesOutUser = "it leaves out the user's message";

class TracedMessages {
 public:
  // Each message must be a dict with a role. Throws jinja::Error, and needs a jinja::Budget.
  TracedMessages(const List& messages, bool continues_last, MediaMarkers markers);

  const List& list() const { return messages_; }
  const MediaMarkers& markers() const { return markers_; }

  // Converts a template's output to the prompt, which ends inside the last message if that is continued.
  Text PromptOf(Text output) const;

  // Whether the prompt contains some of each system, user and tool text, and with `assistants_parts` some of each
  // assistant part. Throws if a system text or the user's last text is missing.
  bool IsComplete(const Text& prompt, bool assistants_parts) const;

  // Whether some of the assistant's messages are strings, and the prompt has nothing of any of those.
  bool LacksEveryStringReply(const Text& prompt) const;

 private:
  enum class Speaker : uint8_t { kNobody, kSystem, kUser, kTool, kAssistant, kStringReply };

  Value Prepare(const Value& message);
  Value Trace(const Value& content, Speaker speaker);

  List messages_;
  bool continues_last_;
  MediaMarkers markers_;
  std::vector<Speaker> speakers_;  // Indexed by origin, which is unique to each traced text.
  size_t last_of_user_ = 0;
};

}  // namespace gemcut::chat
