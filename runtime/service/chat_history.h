// Turns a request's messages into those that chat templates are written for.
#pragma once

#include <set>

#include "runtime/service/field.h"
#include "runtime/text/chat/chat_template.h"

namespace gemcut::service {

// Every message gets content: a string, or a list of texts and perhaps a thought. A call's arguments become an object
// if they are the JSON of one. Its id becomes nine letters or digits, and is added to `call_ids`.
OrderedJson ReadHistory(const Field& messages, const ChatTemplate& chat, std::set<std::string>& call_ids);

}  // namespace gemcut::service
