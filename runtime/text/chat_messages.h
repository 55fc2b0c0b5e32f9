// A conversation as a template's values, and the merging that makes it fit a strict template.
#pragma once

#include "runtime/text/jinja/value.h"

namespace gemcut {

class ChatMessages {
 public:
  // Each message must be a dict with a role. Throws jinja::Error, and needs a jinja::Budget.
  explicit ChatMessages(const jinja::List& messages);

  const jinja::List& list() const { return messages_; }

  // Whether something of every system text reached `output`.
  bool SystemTextIsIn(const jinja::Text& output) const;

  // Gathers the system messages into one at the start, and joins neighbouring user or assistant messages.
  void JoinRepeatedRoles();
  // Makes a leading system message the start of the first user message.
  void FoldSystemIntoUser();

 private:
  jinja::Value Prepare(const jinja::Value& message);
  jinja::Value Trace(const jinja::Value& content);

  jinja::List messages_;
  jinja::Origin next_trace_ = jinja::kFirstTraced;  // Each system text has an origin of its own.
};

}  // namespace gemcut
