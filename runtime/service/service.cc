#include "runtime/service/service.h"

#include <ctime>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/platform/unicode.h"
#include "runtime/service/media_parts.h"
#include "runtime/service/openai_encoder.h"
#include "runtime/service/unsupported_fields.h"

namespace gemcut::service {
namespace {

constexpr int kMostReaders = 4;
constexpr size_t kSmallBodyBytes = size_t{64} << 10;

// An upper bound on the memory that a body takes while it is parsed, read and destroyed.
size_t BytesToRead(std::string_view body) {
  constexpr size_t kPerValue = 128, kPerByte = 4;
  const auto starts_value = [](char c) { return c == ',' || c == ':' || c == '[' || c == '{'; };
  return kPerValue * std::ranges::count_if(body, starts_value) + kPerByte * body.size();
}

// Media may make a body larger than its text may be. What lies between the strings is counted before it is parsed,
// since that decides how many values there are.
OrderedJson ParseBody(const std::string& body, size_t most_text_bytes) {
  if (body.size() <= most_text_bytes) return Need(ParseJsonText(body, "the body"));
  size_t bytes = 0;
  ForEachOutsideJsonStrings(body, [&](size_t /*offset*/) { return ++bytes <= most_text_bytes; });
  if (bytes <= most_text_bytes) {
    OrderedJson json = Need(ParseJsonText(body, "the body"));
    if (bytes + TextBytes(json) <= most_text_bytes) return json;
  }
  throw ApiError{413, Cat("the body is larger than ", most_text_bytes >> 20, " MiB without its media; send less")};
}

}  // namespace

absl::StatusOr<std::vector<int32_t>> TokensOfText(const Tokenizer& tokenizer, std::string_view text,
                                                  EncodeOptions options, bool is_for_encoder) {
  if (!is_for_encoder || !options.add_bos) return tokenizer.Encode(text, options);
  ASSIGN_OR_RETURN(EnclosedText enclosed, tokenizer.EncodeEnclosed(text, SIZE_MAX, options));
  return std::move(enclosed.ids);
}

struct Service::Route {
  std::string_view method, path;
  Response (Service::*respond)(Request&);
};

// As with llama-server, "/v1" may be left out or added.
const Service::Route* Service::FindRoute(std::string_view path) {
  static constexpr Route kRoutes[] = {
      {"POST", "/chat/completions", &Service::Chat},   {"POST", "/completions", &Service::Continue},
      {"POST", "/embeddings", &Service::Embed},        {"POST", "/tokenize", &Service::Tokenize},
      {"POST", "/detokenize", &Service::Detokenize},   {"GET", "/models", &Service::ListModels},
      {"GET", "/models/{model}", &Service::ShowModel}, {"GET", "/health", &Service::Health},
      {"GET", "/metrics", &Service::ShowMetrics}};
  if (path.starts_with("/v1/")) path.remove_prefix(3);
  if (path.ends_with('/')) path.remove_suffix(1);
  const Route* route =
      std::ranges::find(kRoutes, path.starts_with("/models/") ? "/models/{model}" : path, &Route::path);
  return route == std::end(kRoutes) ? nullptr : route;
}

Service::Service(ServiceOptions options, std::unique_ptr<Completions> completions,
                 std::unique_ptr<Embeddings> embeddings)
    : options_(std::move(options)),
      started_(std::time(nullptr)),
      queue_(options_.most_requests),
      small_readers_(kMostReaders),
      large_readers_(kMostReaders),
      media_readers_(kMostReaders),
      completions_(std::move(completions)),
      embeddings_(std::move(embeddings)) {}

Response Service::Handle(Request request) {
  const Route* route = FindRoute(request.path);
  if (route == nullptr) {
    return Refuse(request.path,
                  {404, Cat("there is no route ", Quoted(request.path),
                            "; use /v1/chat/completions, /v1/completions, /v1/embeddings or /v1/models")});
  }
  if (route->method != (request.method == "HEAD" ? "GET" : request.method)) {
    return Refuse(request.path, {405, Cat("this route takes no ", Quoted(request.method), "; use ", route->method)});
  }
  try {
    Response response = (this->*route->respond)(request);
    metrics_.CountResponse(route->path, response.status);
    return response;
  } catch (const ApiError& error) {
    return Refuse(request.path, error);
  } catch (const std::bad_alloc&) {
    return Refuse(request.path, ErrorOf(OutOfMemory()));
  } catch (const std::exception& exception) {
    return Refuse(request.path, ErrorOf(StatusOfException(exception)));
  }
}

Response Service::Refuse(std::string_view path, const ApiError& error) {
  const Route* route = FindRoute(path);
  metrics_.CountResponse(route == nullptr ? "other" : route->path, error.status);
  return ErrorResponse(error);
}

// Parses the body, and gives what `read` makes of it. The body is freed.
template <typename Reader>
auto Service::Read(Request& request, Reader read) {
  const bool has_media = TakesMedia(request.path) && MentionsMedia(request.body);
  Semaphore& readers = has_media                                ? media_readers_
                       : request.body.size() <= kSmallBodyBytes ? small_readers_
                                                                : large_readers_;
  readers.Acquire();
  const size_t bytes = BytesToRead(request.body);
  const absl::Cleanup release = [&] {
    reading_bytes_ -= bytes;
    readers.Release();
  };
  // The JSON library's destructor allocates, and aborts if it cannot. This probe throws first, and touches no page.
  ::operator delete(::operator new(reading_bytes_ += bytes));
  const OrderedJson json = ParseBody(std::exchange(request.body, {}), request.most_text_bytes);
  const Field body(json);
  body.Object();
  return read(body);
}

const TextModel& Service::text_model() const {
  if (!completions_) throw ApiError{400, "this model is an encoder, and generates no text; use /v1/embeddings"};
  return completions_->model();
}

std::unique_ptr<ReplyStream> Service::Start(const CompletionRequest& asked, const Client& client,
                                            Stopwatch since_arrival) {
  return completions_->Start(asked, client, queue_.Enter(client.tenant, asked.choices()),
                             [this, since_arrival] { metrics_.CountFirstToken(since_arrival.seconds()); });
}

Response Service::Complete(Request& request, decltype(&ReadTextRequest) read) {
  const TextModel& model = text_model();
  const Stopwatch stopwatch;
  queue_.Enter(request.client.tenant);  // This refuses the request before its body is parsed, if the queue is full.
  const CompletionRequest asked = Read(request, [&](const Field& body) { return read(body, model); });
  return EncodeOpenAi(asked, Start(asked, request.client, stopwatch), model.tokenizer, options_.name);
}

Response Service::Chat(Request& request) {
  return Complete(request, [](const Field& body, const TextModel& model) { return ReadChatRequest(body, model); });
}

bool Service::TakesMedia(std::string_view path) const {
  const Route* route = FindRoute(path);
  if (!completions_ || route == nullptr || route->respond != &Service::Chat) return false;
  const MediaPrompts& media = completions_->model().media;
  return media.CheckTakes(Modality::Image).ok() || media.CheckTakes(Modality::Audio).ok();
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

absl::StatusOr<Embeddings*> Service::embeddings() {
  if (!embeddings_) return Invalid("this model generates text, and gives no embeddings; use an encoder");
  return embeddings_.get();
}

Response Service::Embed(Request& request) {
  constexpr size_t kMostTexts = 2048;
  Embeddings& encoder = *Need(embeddings());
  const QueueLimit::Place place = queue_.Enter(request.client.tenant);
  const Embeddings::Order order = Read(request, [&](const Field& body) { return encoder.Read(body, kMostTexts); });
  return encoder.Respond(order, options_.name, request.client.is_gone);
}

Response Service::Tokenize(Request& request) {
  return Read(request, [&](const Field& body) {
    RefuseUnsupported(body, RequestKind::kTokenizing);
    const EncodeOptions options = {body["add_special"].Flag(body["add_special_tokens"].Flag(false)),
                                   body["parse_special"].Flag(true)};
    const auto ids = Need(TokensOfText(tokenizer(), body["content"].Text(), options, embeddings_ != nullptr));
    const bool has_pieces = body["with_pieces"].Flag(false);
    const auto write = [&](std::string* out, int32_t id) {
      const std::string_view piece = tokenizer().TokenText(id);
      const auto as_json = [&] {
        const bool is_text = unicode::ValidPrefix(piece) == piece.size();
        return is_text ? OrderedJson(piece) : OrderedJson(std::vector<uint8_t>(piece.begin(), piece.end()));
      };
      *out += has_pieces ? JsonText({{"id", id}, {"piece", as_json()}}) : Cat(id);
    };
    return Response{.body = Cat(R"({"tokens":[)", absl::StrJoin(ids, ",", write), "]}")};
  });
}

Response Service::Detokenize(Request& request) {
  return Read(request, [&](const Field& body) {
    return Response{.body = JsonText({{"content", tokenizer().Decode(body["tokens"].TokenIds(tokenizer().size()))}})};
  });
}

OrderedJson Service::ModelJson() const {
  return {{"id", options_.name},
          {"object", "model"},
          {"created", started_},
          {"owned_by", "gemcut"},
          {"max_model_len", context_size()}};
}

Response Service::ListModels(Request& /*request*/) {
  return {.body = JsonText({{"object", "list"}, {"data", OrderedJson::array({ModelJson()})}})};
}

Response Service::ShowModel(Request& /*request*/) { return {.body = JsonText(ModelJson())}; }

Response Service::Health(Request& /*request*/) {
  Need(failure());
  return {.body = R"({"status":"ok"})"};
}

Response Service::ShowMetrics(Request& /*request*/) {
  return {.body = metrics_.Text(completions_ ? std::optional(completions_->scheduler().stats()) : std::nullopt),
          .content_type = "text/plain; version=0.0.4; charset=utf-8"};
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
