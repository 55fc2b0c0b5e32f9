// The routes that generate text, or count the tokens of such a request.
#include "runtime/service/media_parts.h"
#include "runtime/service/model_routes.h"
#include "runtime/service/openai_encoder.h"

namespace gemcut::service {

const TextModel& ModelRoutes::text_model() const {
  if (model_.completions) return model_.completions->model(lease_.adapter);
  throw ApiError{400, Cat("this model is an encoder, and generates no text; use /v1/",
                          model_.embeddings->is_reranker() ? "rerank" : "embeddings")};
}

std::unique_ptr<ReplyStream> ModelRoutes::Start(const CompletionRequest& asked, const Client& client) {
  return model_.completions->Start(
      asked, lease_.adapter, client, queue_.Enter(client.tenant, asked.choices()),
      [&metrics = metrics_, since = since_arrival_] { metrics.CountFirstToken(since.seconds()); });
}

std::unique_ptr<ReplyStream> ModelRoutes::StartChat(const OrderedJson& body, const Client& client,
                                                    const MediaList& attached) {
  return Start(ReadChatRequest(Field(body), text_model(), attached), client);
}

Response ModelRoutes::Complete(Request& request, bool is_chat) {
  constexpr int64_t kDefaultTextTokens = 16;  // As the specification has it.
  const TextModel& model = text_model();
  queue_.Enter(request.client.tenant);  // This refuses the request before its body is parsed, if the queue is full.
  CompletionRequest asked;
  const auto read = [&](const Field& body) {
    asked = is_chat ? ReadChatRequest(body, model) : ReadTextRequest(body, model, kDefaultTextTokens);
  };
  bodies_.Read(request, read, is_chat && model.takes_media() ? TextBytes : nullptr);
  return EncodeOpenAi(asked, Start(asked, request.client), model.tokenizer, name());
}

void ModelRoutes::ReadCall(Request& request, ApiReader read, absl::FunctionRef<void(ApiCall&)> use) {
  queue_.Enter(request.client.tenant);
  BodyReader::TextCounter count_text;
  if (text_model().takes_media())
    count_text = [&](const OrderedJson& body) { return TextBytes(read(Field(body), name()).request.body()); };
  const auto translate = [&](const Field& body) {
    ApiCall call = read(body, name());
    use(call);
  };
  bodies_.Read(request, translate, count_text);
}

Response ModelRoutes::Answer(Request& request, ApiReader read) {
  const TextModel& model = text_model();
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
  return WriteReply(std::move(writer), Start(asked, request.client), asked.streams, request.client);
}

int64_t ModelRoutes::CountTokens(Request& request, ApiReader read) {
  const TextModel& model = text_model();
  int64_t tokens = 0;
  ReadCall(request, read, [&](ApiCall& call) {
    call.request.Read([&](const Field& body) { tokens = CountChatTokens(body, model); });
  });
  return tokens;
}

}  // namespace gemcut::service
