// The routes of a Service that generate text, or count the tokens of such a request.
#include "runtime/service/media_parts.h"
#include "runtime/service/openai_encoder.h"
#include "runtime/service/service.h"

namespace gemcut::service {

std::unique_ptr<ReplyStream> Service::Start(const CompletionRequest& asked, const Client& client,
                                            Stopwatch since_arrival) {
  return completions_->Start(asked, client, queue_.Enter(client.tenant, asked.choices()),
                             [this, since_arrival] { metrics_.CountFirstToken(since_arrival.seconds()); });
}

absl::StatusOr<std::unique_ptr<ReplyStream>> Service::StartChat(const OrderedJson& body, const Client& client,
                                                                const MediaList& attached) {
  const Stopwatch stopwatch;
  std::unique_ptr<ReplyStream> replies;
  const std::optional<ApiError> refusal =
      CatchRefusal([&] { replies = Start(ReadChatRequest(Field(body), text_model(), attached), client, stopwatch); });
  metrics_.CountResponse("/chat/completions", refusal ? refusal->status : 200);
  if (refusal) return StatusOf(*refusal);
  return replies;
}

Response Service::Complete(Request& request, bool is_chat) {
  constexpr int64_t kDefaultTextTokens = 16;  // As the specification has it.
  const TextModel& model = text_model();
  const Stopwatch stopwatch;
  queue_.Enter(request.client.tenant);  // This refuses the request before its body is parsed, if the queue is full.
  CompletionRequest asked;
  const auto read = [&](const Field& body) {
    asked = is_chat ? ReadChatRequest(body, model) : ReadTextRequest(body, model, kDefaultTextTokens);
  };
  bodies_.Read(request, read, TakesMedia(request.path) ? TextBytes : nullptr);
  return EncodeOpenAi(asked, Start(asked, request.client, stopwatch), model.tokenizer, name());
}

void Service::ReadCall(Request& request, ApiReader read, absl::FunctionRef<void(ApiCall&)> use) {
  queue_.Enter(request.client.tenant);
  BodyReader::TextCounter count_text;
  if (TakesMedia(request.path))
    count_text = [&](const OrderedJson& body) { return TextBytes(read(Field(body), name()).request.body()); };
  const auto translate = [&](const Field& body) {
    ApiCall call = read(body, name());
    use(call);
  };
  bodies_.Read(request, translate, count_text);
}

Response Service::Answer(Request& request, ApiReader read) {
  const TextModel& model = text_model();
  const Stopwatch stopwatch;
  CompletionRequest asked;
  std::unique_ptr<ReplyWriter> writer;
  std::optional<Response> early;
  ReadCall(request, read, [&](ApiCall& call) {
    if (call.answer) {
      early = {.body = JsonText(*call.answer) + "\n"};
      return;
    }
    writer = std::move(call.writer);
    try {
      call.request.Read([&](const Field& body) {
        asked = body["prompt"] ? ReadTextRequest(body, model, model.defaults.max_tokens) : ReadChatRequest(body, model);
      });
    } catch (const ApiError& error) {
      if (!call.streams_overflow || error.code != kContextExceeded) throw;
      RecordFailure(error, request.client.record);
      early = {.body = writer->Begin(0), .content_type = writer->stream_type()};
      early->body += writer->Fail(error);
    }
  });
  if (early) return *std::move(early);
  return WriteReply(std::move(writer), Start(asked, request.client, stopwatch), asked.streams, request.client);
}

int64_t Service::CountTokens(Request& request, ApiReader read) {
  const TextModel& model = text_model();
  int64_t tokens = 0;
  ReadCall(request, read, [&](ApiCall& call) {
    call.request.Read([&](const Field& body) { tokens = CountChatTokens(body, model); });
  });
  return tokens;
}

}  // namespace gemcut::service
