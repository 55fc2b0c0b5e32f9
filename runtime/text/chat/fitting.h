// Renders a conversation with no more repairs than its template needs.
#pragma once

#include "runtime/text/chat/messages.h"
#include "runtime/text/jinja/syntax.h"

namespace gemcut::chat {

// `variables` has everything except "messages". Throws the template's own error if no repair helps.
Text RenderFitted(const jinja::Template& parsed, Dict variables, const TracedMessages& messages);

}  // namespace gemcut::chat
