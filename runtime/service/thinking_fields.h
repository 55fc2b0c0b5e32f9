// The fields of a chat that say whether the model thinks, and how hard.
#pragma once

#include "runtime/service/field.h"
#include "runtime/text/chat/chat_template.h"

namespace gemcut::service {

// Adds "reasoning_effort" and "enable_thinking" to a template's `variables`, unless they are there.
void AddThinkingVariables(const Field& body, const ChatTemplate& chat, const ChatOptions& options,
                          OrderedJson& variables);

}  // namespace gemcut::service
