// Renders a conversation with no more repairs than its template needs.
#pragma once

#include "runtime/text/chat/messages.h"
#include "runtime/text/jinja/syntax.h"

namespace gemcut::chat {

// `variables` are all but "messages". Throws the template's reason if no repair helps.
Text RenderFitted(const jinja::Template& parsed, Dict variables, const TracedMessages& messages);

}  // namespace gemcut::chat
