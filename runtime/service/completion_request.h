// Reads the bodies of /v1/chat/completions and /v1/completions.
#pragma once

#include <set>

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

struct CompletionRequest {
  bool is_chat = false;
  std::vector<std::vector<int32_t>> prompts = {};
  int choices_each = 1;
  CompletionOptions options = {};  // The choices of one prompt take this seed and those after it.
  bool reuses_prefix = true;
  std::string cache_salt = {};
  bool shows_thoughts = true;
  bool streams = false, streams_usage = false;
  std::vector<std::string> echoes = {};  // By prompt, if its text is to stand before the reply.
  std::set<std::string> call_ids = {};   // Those that the conversation has used.

  int choices() const { return static_cast<int>(prompts.size()) * choices_each; }
};

CompletionRequest ReadChatRequest(const Field& body, const TextModel& model);
CompletionRequest ReadTextRequest(const Field& body, const TextModel& model);

}  // namespace gemcut::service
