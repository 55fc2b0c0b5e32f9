// The C API: the server's routes, and a chat as one of them.
#include <deque>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/capi/open_model.h"

struct gemcut_response {
  std::shared_ptr<const gemcut::capi::OpenModel> open;
  gemcut::Watch watch;
  gemcut::service::Response response;
  gemcut::service::QueueLimit::Place place = {};
  std::string piece = {};  // The one last read.
};

struct gemcut_reply : gemcut_response {
  std::deque<gemcut::OrderedJson> unread = {};  // Chunks, each with at most one call.
  gemcut::OrderedJson current = {};
  std::string logprobs = {};
};

namespace gemcut::capi {
namespace {

// How soon a thread that waits for a reply notices its watch.
constexpr std::chrono::milliseconds kPatience(25);

absl::StatusOr<gemcut_response> Ask(const gemcut_model* model, service::Request request, Watch watch) {
  RETURN_IF_ERROR(Usable(model, "model"));
  RETURN_IF_ERROR(model->open->service.status());
  request.is_gone = [watch] { return watch.is_cancelled(); };
  request.patience = kPatience;
  service::Response response = (*model->open->service)->Handle(std::move(request));
  RETURN_IF_ERROR(CheckInterrupt());
  return gemcut_response{model->open, std::move(watch), std::move(response)};
}

// A web server must be able to turn clients away, as `gemcut serve` does.
absl::StatusOr<gemcut_response> AskIfThereIsRoom(const gemcut_model* model, service::Request request, Watch watch) {
  RETURN_IF_ERROR(Usable(model, "model"));
  RETURN_IF_ERROR(model->open->service.status());
  service::QueueLimit::Place place;
  try {
    if (request.method == "POST") place = model->open->responses->Enter();
  } catch (const service::ApiError& full) {
    return gemcut_response{model->open, std::move(watch), (*model->open->service)->Refuse(request.path, full)};
  }
  ASSIGN_OR_RETURN(gemcut_response answer, Ask(model, std::move(request), std::move(watch)));
  if (answer.response.stream) answer.place = std::move(place);
  return answer;
}

// Takes what comes within kPatience, which may be nothing. False at the end of the response.
absl::StatusOr<bool> PollPiece(gemcut_response& from) {
  from.piece = std::exchange(from.response.body, {});
  if (!from.piece.empty()) return true;
  if (!from.response.stream) return false;
  std::optional<std::string> next = from.response.stream->Next();
  RETURN_IF_ERROR(CheckInterrupt());
  if (!next) {
    from.place.reset();
    return false;
  }
  // A comment among events says that it still waits.
  if (from.response.content_type != "text/event-stream" || !next->starts_with(':')) from.piece = *std::move(next);
  return true;
}

absl::Status ReadPiece(gemcut_response& from) {
  while (true) {
    ASSIGN_OR_RETURN(const bool is_open, PollPiece(from));
    if (!is_open || !from.piece.empty()) return absl::OkStatus();
  }
}

absl::StatusOr<std::string> ChatBody(std::span<const gemcut_message> messages, const char* request) {
  ASSIGN_OR_RETURN(OrderedJson body, ParseJsonText(request == nullptr ? "{}" : request, "the request"));
  const service::Field field(body);
  if (field["messages"]) field["messages"].List(0, SIZE_MAX);
  for (const auto& [role, content] : messages) {
    RETURN_IF_ERROR(Given(role, "role"));
    RETURN_IF_ERROR(Given(content, "content"));
    body["messages"].push_back({{"role", role}, {"content", content}});
  }
  body["stream"] = true;
  body["stream_options"] = {{"include_usage", true}};
  return JsonText(body);
}

void AddChunk(OrderedJson chunk, std::deque<OrderedJson>& chunks) {
  const OrderedJson::json_pointer calls("/choices/0/delta/tool_calls");
  const OrderedJson all = chunk.value(calls, OrderedJson::array());
  const OrderedJson index = chunk.value("/choices/0/index"_json_pointer, 0);
  chunks.push_back(std::move(chunk));
  for (size_t i = 1; i < all.size(); ++i) {
    OrderedJson& own = chunks.emplace_back();
    own["choices"][0]["index"] = index;
    own[calls][0] = all[i];
  }
}

bool HasUsage(const OrderedJson& chunk) { return chunk.contains("usage") && !chunk["usage"].is_null(); }

// The chunk with the usage is the last, unless one has an error.
bool HasEnded(const gemcut_reply& reply) { return HasUsage(reply.current) || reply.current.contains("error"); }

bool IsReady(const gemcut_reply& reply) { return HasEnded(reply) || !reply.unread.empty(); }

// Takes the chunks that come within kPatience.
absl::Status Receive(gemcut_reply& reply) {
  ASSIGN_OR_RETURN(const bool is_open, PollPiece(reply));
  GEMCUT_CHECK(is_open);
  for (absl::string_view event : absl::StrSplit(reply.piece, "\n\n")) {
    if (absl::ConsumePrefix(&event, "data: ") && event != "[DONE]") AddChunk(OrderedJson::parse(event), reply.unread);
  }
  return absl::OkStatus();
}

absl::Status Advance(gemcut_reply& reply) {
  while (!IsReady(reply)) RETURN_IF_ERROR(Receive(reply));
  if (HasEnded(reply)) return absl::OkStatus();
  reply.current = std::move(reply.unread.front());
  reply.unread.pop_front();
  return absl::OkStatus();
}

gemcut_delta DeltaOf(gemcut_reply& reply) {
  const auto at = [&](const std::string& path) {
    const OrderedJson::json_pointer pointer(path);
    return reply.current.contains(pointer) ? &reply.current[pointer] : nullptr;
  };
  const auto count = [&](const std::string& path) { return at(path) == nullptr ? 0 : at(path)->get<int64_t>(); };
  const auto text = [&](const char* path) -> const std::string& {
    static const std::string kNone;
    const OrderedJson* value = at(Cat("/choices/0/", path));
    return value != nullptr && value->is_string() ? value->get_ref<const std::string&>() : kNone;
  };
  const OrderedJson* logprobs = at("/choices/0/logprobs/content");
  reply.logprobs = logprobs == nullptr ? "" : JsonText(*logprobs);
  return {.is_last = HasUsage(reply.current) ? 1 : 0,
          .choice = static_cast<int32_t>(count("/choices/0/index")),
          .text = text("delta/content").c_str(),
          .text_size = text("delta/content").size(),
          .thought = text("delta/reasoning_content").c_str(),
          .thought_size = text("delta/reasoning_content").size(),
          .call_id = text("delta/tool_calls/0/id").c_str(),
          .call_name = text("delta/tool_calls/0/function/name").c_str(),
          .call_arguments = text("delta/tool_calls/0/function/arguments").c_str(),
          .finish_reason = text("finish_reason").c_str(),
          .logprobs = reply.logprobs.c_str(),
          .prompt_tokens = count("/usage/prompt_tokens"),
          .cached_tokens = count("/usage/prompt_tokens_details/cached_tokens"),
          .reply_tokens = count("/usage/completion_tokens")};
}

}  // namespace

extern "C" {

gemcut_error* gemcut_respond(gemcut_model* model, const char* method, const char* path, const char* body, size_t size,
                             gemcut_watch* watch, gemcut_response** response) {
  return gemcut_respond_to(model, "", method, path, body, size, watch, response);
}

gemcut_error* gemcut_respond_to(gemcut_model* model, const char* tenant, const char* method, const char* path,
                                const char* body, size_t size, gemcut_watch* watch, gemcut_response** response) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Given(tenant, "tenant"));
    RETURN_IF_ERROR(Given(method, "method"));
    RETURN_IF_ERROR(Given(path, "path"));
    RETURN_IF_ERROR(Given(body, "body", size));
    RETURN_IF_ERROR(Given(response, "response"));
    service::Request request = {method, path, std::string(std::string_view(body, size))};
    request.tenant = tenant;
    ASSIGN_OR_RETURN(gemcut_response answer, AskIfThereIsRoom(model, std::move(request), WatchOf(watch)));
    *response = new gemcut_response(std::move(answer));
    return absl::OkStatus();
  });
}

int32_t gemcut_response_status(const gemcut_response* response) {
  return response == nullptr ? 0 : response->response.status;
}

const char* gemcut_response_content_type(const gemcut_response* response) {
  return response == nullptr ? "" : response->response.content_type.c_str();
}

gemcut_error* gemcut_response_read(gemcut_response* response, const char** bytes, size_t* size) {
  return Guarded(response == nullptr ? Watch() : response->watch, [&] {
    RETURN_IF_ERROR(Usable(response, "response"));
    RETURN_IF_ERROR(Given(bytes, "bytes"));
    RETURN_IF_ERROR(Given(size, "size"));
    RETURN_IF_ERROR(ReadPiece(*response));
    *bytes = response->piece.c_str();
    *size = response->piece.size();
    return absl::OkStatus();
  });
}

void gemcut_response_free(gemcut_response* response) { Free(response); }

gemcut_error* gemcut_chat(gemcut_model* model, const gemcut_message* messages, size_t count, const char* request,
                          gemcut_watch* watch, gemcut_reply** reply) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Given(messages, "messages", count));
    RETURN_IF_ERROR(Given(reply, "reply"));
    ASSIGN_OR_RETURN(std::string body, ChatBody({messages, count}, request));
    ASSIGN_OR_RETURN(gemcut_response answer,
                     Ask(model, {"POST", "/chat/completions", std::move(body)}, WatchOf(watch)));
    if (!answer.response.stream) {
      throw service::ApiError{answer.response.status, OrderedJson::parse(answer.response.body)["error"]["message"]};
    }
    *reply = new gemcut_reply{std::move(answer)};
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_reply_next(gemcut_reply* reply, gemcut_delta* delta) {
  return Guarded(reply == nullptr ? Watch() : reply->watch, [&] {
    RETURN_IF_ERROR(Usable(reply, "reply"));
    RETURN_IF_ERROR((CheckStruct<gemcut_delta, 112>(delta, "delta")));
    RETURN_IF_ERROR(Advance(*reply));
    if (reply->current.contains("error")) {
      const OrderedJson& error = reply->current["error"];
      if (error["type"] != "server_error") throw service::ApiError{400, error["message"]};
      throw service::ApiError{error["code"] == "unavailable" ? 503 : 500, error["message"]};
    }
    WriteStruct(DeltaOf(*reply), delta);
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_reply_poll(gemcut_reply* reply, int32_t* is_ready) {
  return Guarded(reply == nullptr ? Watch() : reply->watch, [&] {
    RETURN_IF_ERROR(Usable(reply, "reply"));
    RETURN_IF_ERROR(Given(is_ready, "is_ready"));
    if (!IsReady(*reply)) RETURN_IF_ERROR(Receive(*reply));
    *is_ready = IsReady(*reply) ? 1 : 0;
    return absl::OkStatus();
  });
}

void gemcut_reply_free(gemcut_reply* reply) { Free(reply); }

}  // extern "C"
}  // namespace gemcut::capi
