#include "runtime/service/service.h"

#include <ctime>

#include "absl/strings/ascii.h"
#include "runtime/service/anthropic_api.h"
#include "runtime/service/media_parts.h"
#include "runtime/service/ollama_api.h"
#include "runtime/service/responses_api.h"

namespace gemcut::service {
namespace {

// As with llama-server, "/v1" may be left out or added. Anthropic's clients add it to a base URL that may have it.
std::string_view BarePath(std::string_view path) {
  while (path.starts_with("/v1/")) path.remove_prefix(3);
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.starts_with("/models/") ? "/models/{model}" : path;
}

Response JsonResponse(const OrderedJson& json) { return {.body = JsonText(json)}; }

// The text of the body's member "model", without parsing the rest, which may be large. Empty if there is none.
std::string_view ModelMember(std::string_view body) {
  std::string_view value;
  size_t start = 0;
  int64_t depth = 0;
  bool is_in_model = false;
  ForEachOutsideJsonStrings(body, [&](size_t at) {
    const char c = body[at];
    if (depth == 1 && (c == ':' || c == ',' || c == '}')) {
      const std::string_view text = body.substr(start, at - start);
      if (is_in_model) value = text;
      is_in_model = c == ':' && absl::StripAsciiWhitespace({text.data(), text.size()}) == R"("model")";
      start = at + 1;
    }
    if (c == '{' || c == '[') start = depth++ == 0 ? at + 1 : start;
    if (c == '}' || c == ']') --depth;
    return value.empty();
  });
  return value;
}

// Keeps a model loaded until its stream is gone.
class LeasedStream : public Stream {
 public:
  LeasedStream(ModelPool::Lease lease, std::unique_ptr<Stream> stream)
      : lease_(std::move(lease)), stream_(std::move(stream)) {}
  std::optional<std::string> Next() override { return stream_->Next(); }

 private:
  ModelPool::Lease lease_;
  std::unique_ptr<Stream> stream_;
};

Response ListForOllama(const std::vector<ModelFacts>& models) {
  OrderedJson list = OrderedJson::array();
  for (const ModelFacts& facts : models) list.push_back(ollama::ListedJson(facts));
  return JsonResponse({{"models", std::move(list)}});
}

}  // namespace

struct Service::Route {
  enum Kind : uint8_t { kGet, kPost, kPostWithMedia };
  Kind kind;
  std::string_view path;
  // A route either runs the model that the request names, or loads none.
  std::variant<Response (*)(ModelRoutes&, Request&), Response (*)(Service&, Request&)> respond;

  std::string_view method() const { return kind == kGet ? "GET" : "POST"; }
};

const Service::Route* Service::FindRoute(std::string_view path) {
  using enum Route::Kind;
  using M = ModelRoutes&;
  using S = Service&;
  using R = Request&;
  static constexpr Route kRoutes[] = {
      // OpenAI's.
      {kPostWithMedia, "/chat/completions", [](M m, R r) { return m.Complete(r, /*is_chat=*/true); }},
      {kPost, "/completions", [](M m, R r) { return m.Complete(r, /*is_chat=*/false); }},
      {kPostWithMedia, "/responses", [](M m, R r) { return m.Answer(r, responses::Read); }},
      {kPostWithMedia, "/responses/input_tokens",
       [](M m, R r) {
         return JsonResponse(
             {{"object", "response.input_tokens"}, {"input_tokens", m.CountTokens(r, responses::Read)}});
       }},
      {kPost, "/embeddings", [](M m, R r) { return m.Embed(r); }},
      {kGet, "/models",
       [](S s, R) {
         OrderedJson list = OrderedJson::array();
         for (const ModelFacts& facts : s.models_->List()) list.push_back(s.ModelJson(facts));
         return JsonResponse({{"object", "list"}, {"data", std::move(list)}});
       }},
      {kGet, "/models/{model}",
       [](S s, R r) {
         constexpr std::string_view kBefore = "/models/";
         return JsonResponse(s.ModelJson(s.models_->Describe(r.path.substr(r.path.find(kBefore) + kBefore.size()))));
       }},
      // Anthropic's.
      {kPostWithMedia, "/messages", [](M m, R r) { return m.Answer(r, anthropic::Read); }},
      {kPostWithMedia, "/messages/count_tokens",
       [](M m, R r) { return JsonResponse({{"input_tokens", m.CountTokens(r, anthropic::Read)}}); }},
      // Ollama's.
      {kPostWithMedia, "/api/chat", [](M m, R r) { return m.Answer(r, ollama::ReadChat); }},
      {kPostWithMedia, "/api/generate", [](M m, R r) { return m.Answer(r, ollama::ReadGenerate); }},
      {kPost, "/api/embed", [](M m, R r) { return m.EmbedForOllama(r, /*is_single=*/false); }},
      {kPost, "/api/embeddings", [](M m, R r) { return m.EmbedForOllama(r, /*is_single=*/true); }},
      {kPost, "/api/show",
       [](S s, R r) { return JsonResponse(ollama::ShownJson(s.models_->Describe(s.ModelNamedBy(r)))); }},
      {kGet, "/api/tags", [](S s, R) { return ListForOllama(s.models_->List()); }},
      {kGet, "/api/ps", [](S s, R) { return ListForOllama(s.models_->List(/*only_loaded=*/true)); }},
      {kGet, "/api/version", [](S, R) { return JsonResponse({{"version", ollama::kVersion}}); }},
      // Cohere's and Jina's.
      {kPost, "/rerank", [](M m, R r) { return m.Rerank(r); }},
      {kPost, "/v2/rerank", [](M m, R r) { return m.Rerank(r); }},
      // llama-server's.
      {kPost, "/tokenize", [](M m, R r) { return m.Tokenize(r); }},
      {kPost, "/detokenize", [](M m, R r) { return m.Detokenize(r); }},
      {kGet, "/health",
       [](S s, R) {
         Need(s.failure());
         return Response{.body = R"({"status":"ok"})"};
       }},
      {kGet, "/metrics", [](S s, R) {
         return Response{.body = s.commons_.metrics.Text(s.models_->stats()),
                         .content_type = "text/plain; version=0.0.4; charset=utf-8"};
       }}};
  const Route* route = std::ranges::find(kRoutes, BarePath(path), &Route::path);
  return route == std::end(kRoutes) ? nullptr : route;
}

Service::Service(std::unique_ptr<ModelPool> models, int64_t most_requests)
    : started_(std::time(nullptr)), commons_{QueueLimit(most_requests)}, models_(std::move(models)) {}

// Empty if it names none, or need not.
std::string Service::ModelNamedBy(Request& request) {
  constexpr size_t kMostNameBytes = 4096;
  if (!models_->needs_names()) return "";
  const std::string_view member = ModelMember(request.body);
  const absl::StatusOr<OrderedJson> value = ParseJsonText(member.substr(0, kMostNameBytes), "the model");
  if (value.ok() && value->is_string()) return *value;
  // Only parsing the whole can say what is wrong with it.
  std::string name;
  Request copy = {.body = request.body, .most_text_bytes = request.most_text_bytes};
  const auto read = [&](const Field& body) {
    if (const Field field = body["model"] ? body["model"] : body["name"]) name = field.Text();
  };
  commons_.bodies.Read(copy, read, TakesMedia(request.path) ? TextBytes : nullptr);
  return name;
}

Response Service::RunModel(const Route& route, Request& request) {
  const Stopwatch since_arrival;
  // A request that waits for its model to load has a place in the queue.
  QueueLimit::Place place = resident() == nullptr ? commons_.queue.Enter(request.client.tenant) : nullptr;
  ModelPool::Lease lease = models_->Acquire(ModelNamedBy(request), request.client);
  place.reset();
  if (request.client.record != nullptr && models_->needs_names()) request.client.record->model = lease.name;
  ModelRoutes routes(commons_, lease, since_arrival);
  Response response = std::get<0>(route.respond)(routes, request);
  if (response.stream) response.stream = std::make_unique<LeasedStream>(std::move(lease), std::move(response.stream));
  return response;
}

absl::StatusOr<std::unique_ptr<ReplyStream>> Service::StartChat(const OrderedJson& body, const Client& client,
                                                                const MediaList& attached) {
  GEMCUT_CHECK(resident() != nullptr);
  std::unique_ptr<ReplyStream> replies;
  const std::optional<ApiError> refusal = CatchRefusal([&] {
    replies = ModelRoutes(commons_, models_->Acquire("", client), Stopwatch()).StartChat(body, client, attached);
  });
  commons_.metrics.CountResponse("/chat/completions", refusal ? refusal->status : 200);
  if (refusal) return StatusOf(*refusal);
  return replies;
}

Response Service::Handle(Request request) {
  const auto refuse = [&](const ApiError& error) { return Refuse(request.path, error, request.client.record); };
  const Route* route = FindRoute(request.path);
  if (route == nullptr) {
    return refuse({404,
                   Cat("there is no route ", Quoted(request.path),
                       "; use one such as /v1/chat/completions, /v1/responses, /v1/messages, /api/chat or /v1/models"),
                   "", "unknown_route"});
  }
  if (route->method() != (request.method == "HEAD" ? "GET" : request.method))
    return refuse(
        {405, Cat("this route takes no ", Quoted(request.method), "; use ", route->method()), "", "wrong_method"});
  try {
    Response response =
        route->respond.index() == 0 ? RunModel(*route, request) : std::get<1>(route->respond)(*this, request);
    commons_.metrics.CountResponse(route->path, response.status);
    return response;
  } catch (const ApiError& error) {
    return refuse(error);
  } catch (const std::bad_alloc&) {
    return refuse(ErrorOf(OutOfMemory()));
  } catch (const std::exception& exception) {
    return refuse(ErrorOf(StatusOfException(exception)));
  }
}

Response Service::Refuse(std::string_view path, const ApiError& error, RequestRecord* record) {
  const Route* route = FindRoute(path);
  commons_.metrics.CountResponse(route == nullptr ? "other" : route->path, error.status);
  RecordFailure(error, record);
  const auto shape = BarePath(path).starts_with("/messages") ? anthropic::ErrorBody
                     : BarePath(path).starts_with("/api/")   ? ollama::ErrorBody
                                                             : ErrorJson;
  return {error.status, JsonText(shape(error))};
}

bool Service::TakesMedia(std::string_view path) const {
  const Route* route = FindRoute(path);
  if (route == nullptr || route->kind != Route::kPostWithMedia) return false;
  return resident() == nullptr || (resident()->completions && resident()->completions->model().takes_media());
}

OrderedJson Service::ModelJson(const ModelFacts& facts) const {
  OrderedJson json = {{"id", facts.name},
                      {"object", "model"},
                      {"created", started_},
                      {"owned_by", "gemcut"},
                      {"max_model_len", facts.context_size}};
  if (!facts.parent.empty()) json["parent"] = facts.parent;
  return json;
}

}  // namespace gemcut::service
