// Tools for a model whose chat template has none: the prompt describes them, and shows calls and results as text.
#pragma once

#include "runtime/text/chat/chat_template.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::service {

// `tools` and `history` are as a template takes them. The history then has no calls and no message from a tool.
void DescribeTools(const OrderedJson& tools, OrderedJson& history);

// For a request that offers no tools: writes the history's calls and results as text, if the template would drop the
// calls.
void KeepCalls(const ChatTemplate& chat, const ChatOptions& options, OrderedJson& history);

}  // namespace gemcut::service
