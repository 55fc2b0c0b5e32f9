// The chat in a terminal.
#pragma once

#include "runtime/text/chat/conversation.h"
#include "tools/gemcut/responder.h"

namespace gemcut::cli {

// Returns when the user leaves. An error in one turn is reported, and the chat goes on without that turn.
// `media` go with the first message.
absl::Status Chat(Responder& responder, Conversation conversation, MediaList media);

}  // namespace gemcut::cli
