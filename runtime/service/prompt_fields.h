// The fields of a request that become its prompt's tokens.
#pragma once

#include <set>

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

struct ChatPrompt {
  TokenPrompt prompt = {};
  std::set<std::string> call_ids = {};  // The ids of the calls in the conversation so far.
  bool may_think = true;
  bool adds_system = false;                                            // Whether it has the artifact's system prompt.
  StreamDecoder::Position position = StreamDecoder::Position::kStart;  // Of the reply in its message.
};

// Refuses only a prompt that is too long to be worth counting. `attached` is as in MediaParts.
ChatPrompt EncodeChatPrompt(const Field& body, const TextModel& model, bool offers_tools,
                            const MediaList& attached = {});

// Both refuse a prompt that leaves no room for a reply.
ChatPrompt ReadChatPrompt(const Field& body, const TextModel& model, bool offers_tools, const MediaList& attached = {});
std::vector<int32_t> ReadTextPrompt(const Field& prompt, const Field& body, const TextModel& model);

}  // namespace gemcut::service
