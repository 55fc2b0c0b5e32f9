// Encodes the events of a reply as OpenAI's chat and text completions.
#pragma once

#include "runtime/service/reply_stream.h"

namespace gemcut::service {

// If the request streams, the response is server-sent events. Otherwise this waits for the reply, throws its ApiError
// if it fails, and gives one JSON object, which comes as a stream of pieces if it is long.
Response EncodeOpenAi(const CompletionRequest& request, std::unique_ptr<ReplyStream> replies,
                      const Tokenizer& tokenizer, const std::string& model_name);

}  // namespace gemcut::service
