// Repairs that make a conversation acceptable to a strict template. None loses media, or system, user or tool text.
// None moves text to an earlier turn, so each turn's prompt still extends the previous one.
#pragma once

#include "runtime/text/chat/messages.h"
#include "runtime/text/jinja/syntax.h"

namespace gemcut::chat {

struct Fitted {
  Text prompt;
  std::vector<size_t> media = {};  // As in RenderedChat.
};

// Renders the conversation with no more repairs than its template needs. `variables` has everything except "messages".
// Throws the template's own error if no repair helps.
Fitted RenderFitted(const jinja::Template& parsed, Dict variables, const TracedMessages& messages);

}  // namespace gemcut::chat
