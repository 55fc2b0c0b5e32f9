// Reads the bodies of /v1/chat/completions and /v1/completions.
#pragma once

#include <set>

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

struct CompletionRequest {
  bool is_chat = false;
  std::vector<TokenPrompt> prompts = {};
  int choices_each = 1;
  CompletionOptions options = {};  // The choices of one prompt take this seed and those after it.
  bool reuses_prefix = true;
  bool shows_thoughts = true;
  bool streams = false, streams_usage = false;
  std::vector<std::string> echoes = {};  // By prompt, if its text is to stand before the reply.
  std::set<std::string> call_ids = {};   // The ids of the calls in the conversation so far.

  int choices() const { return static_cast<int>(prompts.size()) * choices_each; }
};

// `attached` is as in MediaParts.
CompletionRequest ReadChatRequest(const Field& body, const TextModel& model, const MediaList& attached = {});
CompletionRequest ReadTextRequest(const Field& body, const TextModel& model, int64_t default_tokens);

// The size of a chat's prompt, which may be past the context's.
int64_t CountChatTokens(const Field& body, const TextModel& model);

}  // namespace gemcut::service
