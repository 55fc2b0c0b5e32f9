// The routes of a Service that embed, tokenize, or describe the model.
#include "absl/strings/str_join.h"
#include "runtime/platform/unicode.h"
#include "runtime/service/ollama_api.h"
#include "runtime/service/service.h"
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

Response Service::Embed(Request& request) {
  Embeddings& encoder = *Need(embeddings());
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
Response Service::EmbedForOllama(Request& request, bool is_single) {
  Embeddings& encoder = *Need(embeddings());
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

Response Service::Tokenize(Request& request) {
  std::vector<int32_t> ids;
  bool has_pieces = false;
  bodies_.Read(request, [&](const Field& body) {
    RefuseUnsupported(body, RequestKind::kTokenizing);
    const EncodeOptions options = {body["add_special"].Flag(body["add_special_tokens"].Flag(false)),
                                   body["parse_special"].Flag(true)};
    ids = Need(TokensOfText(tokenizer(), body["content"].Text(), options, embeddings_ != nullptr));
    has_pieces = body["with_pieces"].Flag(false);
  });
  const auto write = [&](std::string* out, int32_t id) {
    const std::string_view piece = tokenizer().TokenText(id);
    const auto as_json = [&] {
      const bool is_text = unicode::ValidPrefix(piece) == piece.size();
      return is_text ? OrderedJson(piece) : OrderedJson(std::vector<uint8_t>(piece.begin(), piece.end()));
    };
    *out += has_pieces ? JsonText({{"id", id}, {"piece", as_json()}}) : Cat(id);
  };
  return {.body = Cat(R"({"tokens":[)", absl::StrJoin(ids, ",", write), "]}")};
}

Response Service::Detokenize(Request& request) {
  Response response;
  bodies_.Read(request, [&](const Field& body) {
    response.body = JsonText({{"content", tokenizer().Decode(body["tokens"].TokenIds(tokenizer().size()))}});
  });
  return response;
}

OrderedJson Service::ModelJson() const {
  return {{"id", name()},
          {"object", "model"},
          {"created", started_},
          {"owned_by", "gemcut"},
          {"max_model_len", context_size()}};
}

ModelFacts Service::Facts() const {
  ModelFacts facts = options_.model;
  facts.context_size = context_size();
  facts.capabilities = {completions_ ? "completion" : "embedding"};
  if (!completions_ || !text_model().chat.ok()) return facts;
  const TextModel& model = text_model();
  facts.capabilities.emplace_back("tools");
  if (model.media.CheckTakes(Modality::Image).ok()) facts.capabilities.emplace_back("vision");
  if (ReplyDecoder(model.tokenizer, {}, StreamDecoder::Position::kStart).markers())
    facts.capabilities.emplace_back("thinking");
  return facts;
}

}  // namespace gemcut::service
