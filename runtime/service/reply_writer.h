// Encodes the events of one choice in a wire format other than OpenAI's completions.
#pragma once

#include "runtime/service/reply_stream.h"
#include "runtime/service/translation.h"

namespace gemcut::service {

// Each call gives the text of the stream's next events. Without a stream they are made all the same, and dropped.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;
  virtual const char* stream_type() const { return "text/event-stream"; }

  virtual std::string Begin(int64_t prompt_tokens) = 0;
  // An event that changes nothing. Clients time out on silence, and some do not count a comment.
  virtual std::string Heartbeat() = 0;
  virtual std::string Add(const Delta& delta) = 0;
  virtual std::string End(const ChoiceEnd& end, const Usage& usage) = 0;
  virtual std::string Fail(const ApiError& error) = 0;

  // The answer without a stream, after End().
  virtual OrderedJson Whole() = 0;
};

// What the reader of such a format makes of a body.
struct ApiCall {
  Translation request;
  std::unique_ptr<ReplyWriter> writer;
  bool streams_overflow = false;           // Whether a prompt that is too long is an event, and not a status.
  std::optional<OrderedJson> answer = {};  // Set if there is nothing to generate.
};
using ApiReader = ApiCall (*)(const Field& body, const std::string& model_name);

// Unless it `streams`, this waits for the reply, and throws its ApiError if it fails.
Response WriteReply(std::unique_ptr<ReplyWriter> writer, std::unique_ptr<ReplyStream> replies, bool streams,
                    const Client& client);

// A server-sent event that is named by its member "type".
std::string NamedEvent(std::string_view type, const OrderedJson& members = OrderedJson::object());

}  // namespace gemcut::service
