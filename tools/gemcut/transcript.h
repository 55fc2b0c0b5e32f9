// A conversation as the chat's /save writes it.
#pragma once

#include "runtime/text/chat/conversation.h"

namespace gemcut::cli {

// The body of a request to /v1/chat/completions, with any media as data.
std::string TranscriptAsJson(const std::string& system, std::span<const Conversation::Turn> turns);

// For people. It names the media, and leaves out thoughts.
std::string TranscriptAsMarkdown(const std::string& system, std::span<const Conversation::Turn> turns);

}  // namespace gemcut::cli
