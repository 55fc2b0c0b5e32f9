// The routes that embed, rerank or tokenize.
#include "runtime/service/model_routes.h"

#include "absl/strings/str_join.h"
#include "runtime/executor/reranking.h"
#include "runtime/platform/unicode.h"
#include "runtime/service/ollama_api.h"
#include "runtime/service/unsupported_fields.h"

namespace gemcut::service {
namespace {

constexpr size_t kMostTexts = 2048;

}  // namespace

absl::StatusOr<std::vector<int32_t>> TokensOfText(const Tokenizer& tokenizer, std::string_view text,
                                                  EncodeOptions options, bool is_for_encoder) {
  if (!is_for_encoder || !options.add_bos) return tokenizer.Encode(text, options);
  ASSIGN_OR_RETURN(EnclosedText enclosed, tokenizer.EncodeEnclosed(text, SIZE_MAX, options));
  return std::move(enclosed.ids);
}

Response ModelRoutes::Embed(Request& request) {
  Embeddings& encoder = *Need(model_.encoder());
  const QueueLimit::Place place = queue_.Enter(request.client.tenant);
  Embeddings::Order order = {};
  bodies_.Read(request, [&](const Field& body) { order = encoder.Read(body, kMostTexts); });
  std::string text = R"({"object":"list","data":[)";
  for (int index = 0; std::string& vector : encoder.VectorsAsJson(order, request.client.is_gone)) {
    text += Cat(index == 0 ? "" : ",", R"({"object":"embedding","index":)", index, R"(,"embedding":)",
                std::exchange(vector, {}), "}");
    ++index;
  }
  text += Cat(R"(],"model":)", JsonText(name()), R"(,"usage":{"prompt_tokens":)", order.tokens(), R"(,"total_tokens":)",
              order.tokens(), "}}");
  return {.body = std::move(text)};
}

// Only the route for lists scales every model's vectors to length one.
Response ModelRoutes::EmbedForOllama(Request& request, bool is_single) {
  Embeddings& encoder = *Need(model_.encoder());
  const QueueLimit::Place place = queue_.Enter(request.client.tenant);
  Embeddings::Order order = {};
  bodies_.Read(request, [&](const Field& body) {
    if (is_single) body["prompt"].Text();
    if (!is_single && body["input"].is_empty()) return;
    Translation translated = ollama::ReadEmbed(body, is_single ? "prompt" : "input");
    if (!is_single) translated.Set("normalize", true, body["input"]);
    translated.Read([&](const Field& fields) { order = encoder.Read(fields, kMostTexts); });
  });
  const std::string vectors = absl::StrJoin(encoder.VectorsAsJson(order, request.client.is_gone), ",");
  if (is_single) return {.body = Cat(R"({"embedding":)", vectors, "}")};
  return {.body = Cat(R"({"model":)", JsonText(name()), R"(,"embeddings":[)", vectors, R"(],"prompt_eval_count":)",
                      order.tokens(), "}")};
}

Response ModelRoutes::Rerank(Request& request) {
  if (!model_.embeddings || !model_.embeddings->is_reranker())
    throw ApiError{400,
                   "this model is no reranker; serve a cross-encoder, such as cross-encoder/ms-marco-MiniLM-L6-v2"};
  const QueueLimit::Place place = queue_.Enter(request.client.tenant);
  Embeddings::Order order = {};
  std::vector<std::string> returned;  // The documents, unless the client wants only their indices.
  int64_t count = 0;
  bodies_.Read(request, [&](const Field& body) {
    RefuseAny(body, {"max_tokens_per_doc", "max_chunks_per_doc", "max_tokens_per_query"}, "use truncate_prompt_tokens");
    RefuseAny(body, {"rank_fields", "raw_scores", "instruction"});
    std::vector<Field> documents = body["documents"].List(0, kMostTexts);
    for (Field& document : documents) {
      if (document.json().is_object()) document = document["text"];
      if (body["return_documents"].Flag(true)) returned.push_back(document.Text());
    }
    count = body["top_n"].Integer(0, INT32_MAX, 0);
    order = model_.embeddings->ReadPairs(body, documents);
  });
  std::vector<float> scores;
  Need(model_.embeddings->Embed(order, [&](int64_t /*index*/, std::span<float> score) {
    scores.push_back(score.front());
    return request.client.is_gone() ? absl::CancelledError("the client has gone") : absl::OkStatus();
  }));
  const auto write = [&](std::string* out, size_t index) {
    *out += Cat(R"({"index":)", index, R"(,"relevance_score":)", JsonNumber(scores[index]),
                returned.empty() ? "" : Cat(R"(,"document":{"text":)", JsonText(returned[index]), "}"), "}");
  };
  return {.body = Cat(R"({"id":"rerank-)", RandomId(), R"(","model":)", JsonText(name()), R"(,"results":[)",
                      absl::StrJoin(Ranking(scores, count == 0 ? scores.size() : count), ",", write),
                      R"(],"usage":{"total_tokens":)", order.tokens(), "}}")};
}

Response ModelRoutes::Tokenize(Request& request) {
  Response response;
  bodies_.Read(request, [&](const Field& body) {
    RefuseUnsupported(body, RequestKind::kTokenizing);
    const EncodeOptions options = {body["add_special"].Flag(body["add_special_tokens"].Flag(false)),
                                   body["parse_special"].Flag(true)};
    const auto ids = Need(TokensOfText(tokenizer(), body["content"].Text(), options, model_.embeddings != nullptr));
    const bool has_pieces = body["with_pieces"].Flag(false);
    const auto write = [&](std::string* out, int32_t id) {
      const std::string_view piece = tokenizer().TokenText(id);
      const auto as_json = [&] {
        const bool is_text = unicode::ValidPrefix(piece) == piece.size();
        return is_text ? OrderedJson(piece) : OrderedJson(std::vector<uint8_t>(piece.begin(), piece.end()));
      };
      *out += has_pieces ? JsonText({{"id", id}, {"piece", as_json()}}) : Cat(id);
    };
    response.body = Cat(R"({"tokens":[)", absl::StrJoin(ids, ",", write), "]}");
  });
  return response;
}

Response ModelRoutes::Detokenize(Request& request) {
  Response response;
  bodies_.Read(request, [&](const Field& body) {
    response.body = JsonText({{"content", tokenizer().Decode(body["tokens"].TokenIds(tokenizer().size()))}});
  });
  return response;
}

}  // namespace gemcut::service
