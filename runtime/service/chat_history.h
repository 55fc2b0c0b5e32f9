// Turns a request's messages into those that chat templates are written for.
#pragma once

#include <set>

#include "runtime/service/field.h"
#include "runtime/text/chat/chat_template.h"

namespace gemcut::service {

// Each has content: a string, or a list of texts and perhaps a thought. Arguments become an object if they spell one,
// and a call's id nine letters or digits, which go into `call_ids`.
OrderedJson ReadHistory(const Field& messages, const ChatTemplate& chat, std::set<std::string>& call_ids);

}  // namespace gemcut::service
