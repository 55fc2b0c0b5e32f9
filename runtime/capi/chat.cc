// The C API: a chat, whose deltas encode the service's reply events.
#include <deque>

#include "runtime/capi/media.h"
#include "runtime/capi/open_model.h"
#include "runtime/platform/unicode.h"
#include "runtime/service/logprobs_json.h"

struct gemcut_reply {
  std::shared_ptr<const gemcut::capi::OpenModel> open;
  gemcut::Watch watch;
  std::unique_ptr<gemcut::service::ReplyStream> stream;
  // Each event becomes one gemcut_delta. The one that ends the stream is never removed.
  std::deque<gemcut::service::ReplyEvent> unread = {};
  // What the strings of the last gemcut_delta point into.
  gemcut::Delta current = {};
  std::string logprobs = {};
};

namespace gemcut::capi {
namespace {

// Replaces the bytes that are not UTF-8 with U+FFFD.
std::string AsUtf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const unicode::Character next = unicode::First(bytes);
    unicode::Append(next.state == unicode::Character::kValid ? next.code : unicode::kReplacement, text);
    bytes.remove_prefix(next.bytes);
  }
  return text;
}

// A request of the wrong form is left as it is, for the service to refuse.
absl::StatusOr<OrderedJson> ChatBody(std::span<const gemcut_message> messages, const char* request) {
  ASSIGN_OR_RETURN(OrderedJson body, ParseJsonText(request == nullptr ? "{}" : request, "the request"));
  if (!body.is_object() && !body.is_null()) return body;
  body["stream"] = true;
  body.erase("stream_options");
  OrderedJson& history = body["messages"];
  if (!history.is_array() && !history.is_null()) return body;
  for (const auto& [role, content] : messages) {
    RETURN_IF_ERROR(Given(role, "role"));
    RETURN_IF_ERROR(Given(content, "content"));
    history.push_back({{"role", AsUtf8(role)}, {"content", AsUtf8(content)}});
  }
  return body;
}

// Waits for events, for kPollInterval at most.
absl::Status Receive(gemcut_reply& reply) {
  std::ranges::move(reply.stream->Take(), std::back_inserter(reply.unread));
  return CheckInterrupt();
}

// Takes the next event. A gemcut_delta holds one call, so an event's further calls stay unread.
absl::StatusOr<gemcut_delta> TakeDelta(gemcut_reply& reply) {
  gemcut_delta out = {.call_id = "", .call_name = "", .call_arguments = "", .finish_reason = ""};
  reply.current = {};
  service::ReplyEvent& event = reply.unread.front();
  if (const auto* error = std::get_if<service::ApiError>(&event)) return service::StatusOf(*error);
  if (const auto* usage = std::get_if<service::Usage>(&event)) {
    out.is_last = 1;
    out.prompt_tokens = usage->prompt_tokens;
    out.cached_tokens = usage->cached_tokens;
    out.reply_tokens = usage->reply_tokens;
  } else if (const auto* end = std::get_if<service::ChoiceEnd>(&event)) {
    out.choice = end->choice;
    out.finish_reason = service::NameOf(end->reason);
    reply.unread.pop_front();
  } else {
    auto& [choice, delta] = std::get<service::ChoiceDelta>(event);
    out.choice = choice;
    reply.current = std::exchange(delta, {});
    const std::vector<ToolCall>& calls = reply.current.calls;
    if (calls.size() > 1) delta.calls.assign(calls.begin() + 1, calls.end());
    if (delta.empty()) reply.unread.pop_front();
  }

  service::LazyText logprobs;
  if (reply.stream->has_logprobs() && out.is_last == 0) {
    service::AddChatLogprobs(logprobs, *reply.open->tokenizer, std::move(reply.current.logprobs));
  }
  reply.logprobs = logprobs.Take();
  out.logprobs = reply.logprobs.c_str();
  out.text = reply.current.text.c_str();
  out.text_size = reply.current.text.size();
  out.thought = reply.current.thought.c_str();
  out.thought_size = reply.current.thought.size();
  if (reply.current.calls.empty()) return out;
  const ToolCall& call = reply.current.calls.front();
  out.call_id = call.id.c_str();
  out.call_name = call.name.c_str();
  out.call_arguments = call.arguments.c_str();
  return out;
}

}  // namespace

extern "C" {

gemcut_error* gemcut_chat(gemcut_model* model, const gemcut_message* messages, size_t count, const char* request,
                          gemcut_watch* watch, gemcut_reply** reply) {
  return gemcut_chat_with_media(model, messages, count, nullptr, 0, request, watch, reply);
}

gemcut_error* gemcut_chat_with_media(gemcut_model* model, const gemcut_message* messages, size_t count,
                                     const gemcut_attachment* attachments, size_t attachment_count, const char* request,
                                     gemcut_watch* watch, gemcut_reply** reply) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Given(messages, "messages", count));
    RETURN_IF_ERROR(Given(attachments, "attachments", attachment_count));
    RETURN_IF_ERROR(Given(reply, "reply"));
    ASSIGN_OR_RETURN(OrderedJson body, ChatBody({messages, count}, request));
    ASSIGN_OR_RETURN(const MediaList media, Attach({attachments, attachment_count}, body));
    ASSIGN_OR_RETURN(service::Service * service, ServiceOf(model));
    ASSIGN_OR_RETURN(auto stream, service->StartChat(body, ClientWith(WatchOf(watch)), media));
    RETURN_IF_ERROR(CheckInterrupt());
    *reply = new gemcut_reply{model->open, WatchOf(watch), std::move(stream)};
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_reply_next(gemcut_reply* reply, gemcut_delta* delta) {
  return Guarded(reply == nullptr ? Watch() : reply->watch, [&] {
    RETURN_IF_ERROR(Usable(reply, "reply"));
    RETURN_IF_ERROR((CheckStruct<gemcut_delta, 112>(delta, "delta")));
    while (reply->unread.empty()) RETURN_IF_ERROR(Receive(*reply));
    ASSIGN_OR_RETURN(const gemcut_delta next, TakeDelta(*reply));
    WriteStruct(next, delta);
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_reply_poll(gemcut_reply* reply, int32_t* is_ready) {
  return Guarded(reply == nullptr ? Watch() : reply->watch, [&] {
    RETURN_IF_ERROR(Usable(reply, "reply"));
    RETURN_IF_ERROR(Given(is_ready, "is_ready"));
    if (reply->unread.empty()) RETURN_IF_ERROR(Receive(*reply));
    *is_ready = reply->unread.empty() ? 0 : 1;
    return absl::OkStatus();
  });
}

void gemcut_reply_free(gemcut_reply* reply) { Free(reply); }

}  // extern "C"
}  // namespace gemcut::capi
