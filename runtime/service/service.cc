#include "runtime/service/service.h"

#include <ctime>

#include "runtime/service/anthropic_api.h"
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

}  // namespace

struct Service::Route {
  enum Kind : uint8_t { kGet, kPost, kPostWithMedia };
  Kind kind;
  std::string_view path;
  Response (*respond)(Service&, Request&);

  std::string_view method() const { return kind == kGet ? "GET" : "POST"; }
};

const Service::Route* Service::FindRoute(std::string_view path) {
  using enum Route::Kind;
  using S = Service&;
  using R = Request&;
  static constexpr auto kListForOllama = [](S s, R) {
    return JsonResponse({{"models", OrderedJson::array({ollama::ListedJson(s.Facts())})}});
  };
  static constexpr Route kRoutes[] = {
      // OpenAI's.
      {kPostWithMedia, "/chat/completions", [](S s, R r) { return s.Complete(r, /*is_chat=*/true); }},
      {kPost, "/completions", [](S s, R r) { return s.Complete(r, /*is_chat=*/false); }},
      {kPostWithMedia, "/responses", [](S s, R r) { return s.Answer(r, responses::Read); }},
      {kPostWithMedia, "/responses/input_tokens",
       [](S s, R r) {
         return JsonResponse(
             {{"object", "response.input_tokens"}, {"input_tokens", s.CountTokens(r, responses::Read)}});
       }},
      {kPost, "/embeddings", [](S s, R r) { return s.Embed(r); }},
      {kGet, "/models",
       [](S s, R) { return JsonResponse({{"object", "list"}, {"data", OrderedJson::array({s.ModelJson()})}}); }},
      {kGet, "/models/{model}", [](S s, R) { return JsonResponse(s.ModelJson()); }},
      // Anthropic's.
      {kPostWithMedia, "/messages", [](S s, R r) { return s.Answer(r, anthropic::Read); }},
      {kPostWithMedia, "/messages/count_tokens",
       [](S s, R r) { return JsonResponse({{"input_tokens", s.CountTokens(r, anthropic::Read)}}); }},
      // Ollama's.
      {kPostWithMedia, "/api/chat", [](S s, R r) { return s.Answer(r, ollama::ReadChat); }},
      {kPostWithMedia, "/api/generate", [](S s, R r) { return s.Answer(r, ollama::ReadGenerate); }},
      {kPost, "/api/embed", [](S s, R r) { return s.EmbedForOllama(r, /*is_single=*/false); }},
      {kPost, "/api/embeddings", [](S s, R r) { return s.EmbedForOllama(r, /*is_single=*/true); }},
      {kPost, "/api/show", [](S s, R) { return JsonResponse(ollama::ShownJson(s.Facts())); }},
      {kGet, "/api/tags", kListForOllama},
      {kGet, "/api/ps", kListForOllama},
      {kGet, "/api/version", [](S, R) { return JsonResponse({{"version", ollama::kVersion}}); }},
      // Cohere's and Jina's.
      {kPost, "/rerank", [](S s, R r) { return s.Rerank(r); }},
      {kPost, "/v2/rerank", [](S s, R r) { return s.Rerank(r); }},
      // llama-server's.
      {kPost, "/tokenize", [](S s, R r) { return s.Tokenize(r); }},
      {kPost, "/detokenize", [](S s, R r) { return s.Detokenize(r); }},
      {kGet, "/health",
       [](S s, R) {
         Need(s.failure());
         return Response{.body = R"({"status":"ok"})"};
       }},
      {kGet, "/metrics", [](S s, R) {
         const auto stats = s.completions_ ? std::optional(s.completions_->scheduler().stats()) : std::nullopt;
         return Response{.body = s.metrics_.Text(stats), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
       }}};
  const Route* route = std::ranges::find(kRoutes, BarePath(path), &Route::path);
  return route == std::end(kRoutes) ? nullptr : route;
}

Service::Service(ServiceOptions options, std::unique_ptr<Completions> completions,
                 std::unique_ptr<Embeddings> embeddings)
    : options_(std::move(options)),
      started_(std::time(nullptr)),
      queue_(options_.most_requests),
      completions_(std::move(completions)),
      embeddings_(std::move(embeddings)) {}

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
    Response response = route->respond(*this, request);
    metrics_.CountResponse(route->path, response.status);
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
  metrics_.CountResponse(route == nullptr ? "other" : route->path, error.status);
  RecordFailure(error, record);
  const auto shape = BarePath(path).starts_with("/messages") ? anthropic::ErrorBody
                     : BarePath(path).starts_with("/api/")   ? ollama::ErrorBody
                                                             : ErrorJson;
  return {error.status, JsonText(shape(error))};
}

bool Service::TakesMedia(std::string_view path) const {
  const Route* route = FindRoute(path);
  if (!completions_ || route == nullptr || route->kind != Route::kPostWithMedia) return false;
  const MediaPrompts& media = completions_->model().media;
  return media.CheckTakes(Modality::Image).ok() || media.CheckTakes(Modality::Audio).ok();
}

const TextModel& Service::text_model() const {
  if (completions_) return completions_->model();
  throw ApiError{400, Cat("this model is an encoder, and generates no text; use /v1/",
                          embeddings_->is_reranker() ? "rerank" : "embeddings")};
}

absl::StatusOr<Embeddings*> Service::embeddings() {
  if (!embeddings_) return Invalid("this model generates text, and gives no embeddings; use an encoder");
  if (embeddings_->is_reranker()) return Invalid("this model is a reranker, and gives no embeddings; use /v1/rerank");
  return embeddings_.get();
}

const Tokenizer& Service::tokenizer() const {
  return completions_ ? completions_->model().tokenizer : embeddings_->tokenizer();
}

int64_t Service::context_size() const {
  return completions_ ? completions_->model().context_size : embeddings_->context_size();
}

absl::Status Service::chat_status() const {
  return completions_ ? completions_->model().chat.status() : absl::OkStatus();
}

absl::Status Service::failure() const {
  return completions_ ? completions_->scheduler().failure() : embeddings_->failure();
}

}  // namespace gemcut::service
