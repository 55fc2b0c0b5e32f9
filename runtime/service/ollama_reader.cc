#include <deque>

#include "runtime/service/ollama_api.h"

namespace gemcut::service::ollama {
namespace {

Translation ReadSettings(const Field& body) {
  RefuseAny(body, {"logprobs", "top_logprobs"}, "use /v1/chat/completions for logprobs");
  Translation chat;
  const Field options = body["options"], limit = options["num_predict"], format = body["format"], think = body["think"];
  chat.CopySettings(options);
  // To Ollama, any limit below one is none.
  if (limit) chat.Set("max_tokens", limit.Integer(INT32_MIN, INT32_MAX) < 1 ? OrderedJson(-1) : limit.json(), limit);
  chat.Set("stream", body["stream"].Flag(true), body["stream"]);
  chat.Copy(think.json().is_string() ? "reasoning_effort" : "enable_thinking", think);
  if (format.json() == "json") {
    chat.Set("response_format", {{"type", "json_object"}}, format);
  } else if (format && !format.is_empty_text()) {
    if (!format.json().is_object()) format.Refuse(R"(is neither "json" nor an object; give that, or a JSON Schema)");
    chat.SetSchema(format);
  }
  return chat;
}

void AddImagesAndText(const Field& images, const Field& text, Translation& chat) {
  for (const Field& image : ItemsOf(images, kMostParts)) chat.AddBase64Image(image);
  chat.AddText(text.TextOrNone());
}

// Calls need not have ids. A result then answers the oldest open call to the tool that it names, or to any.
class OpenCalls {
 public:
  void Add(const Field& calls, Translation& chat) {
    open_.clear();
    for (const Field& call : ItemsOf(calls, kMostParts)) {
      const Field function = call["function"];
      open_.push_back({call["id"].is_empty() ? Cat("call ", count_) : call["id"].Text(), function["name"].Text()});
      ++count_;
      chat.AddCall(open_.back().id, open_.back().name, function["arguments"].json());
    }
  }

  std::string TakeIdFor(const Field& result) {
    std::string id = result["tool_call_id"].TextOrNone(), name = result["tool_name"].TextOrNone();
    auto call = std::ranges::find(open_, id, &Call::id);
    if (call == open_.end()) call = name.empty() ? open_.begin() : std::ranges::find(open_, name, &Call::name);
    if (call == open_.end()) return id;
    id = call->id;
    open_.erase(call);
    return id;
  }

 private:
  struct Call {
    std::string id, name;
  };
  std::deque<Call> open_;
  int64_t count_ = 0;
};

}  // namespace

ApiCall ReadChat(const Field& body, const std::string& model_name) {
  if (body["messages"].is_empty()) return {.answer = LoadedJson(Route::kChat, model_name)};
  Translation chat = ReadSettings(body);
  chat.Copy("tools", body["tools"]);
  chat.BeginHistory(body["messages"]);
  OpenCalls calls;
  for (const Field& message : body["messages"].List(1, kMostMessages)) {
    const std::string& role = message["role"].Text();
    role == "tool" ? chat.BeginResult(calls.TakeIdFor(message), message) : chat.BeginMessage(role, message);
    AddImagesAndText(message["images"], message["content"], chat);
    if (role != "assistant") continue;
    chat.AddThought(message["thinking"].TextOrNone());
    calls.Add(message["tool_calls"], chat);
  }
  chat.ContinueLastReply();
  return {std::move(chat), MakeWriter(Route::kChat, model_name)};
}

ApiCall ReadGenerate(const Field& body, const std::string& model_name) {
  RefuseAny(body, {"suffix", "template"});
  RefuseAny(body, {"context"}, "send the history to /api/chat");
  const Field prompt = body["prompt"], system = body["system"], images = body["images"];
  if (prompt.is_empty() && images.is_empty()) return {.answer = LoadedJson(Route::kGenerate, model_name)};
  Translation chat = ReadSettings(body);
  if (body["raw"].Flag(false)) {
    RefuseAny(body, {"system", "images"}, "leave out either it or raw");
    chat.Set("prompt", prompt.Text(), prompt);
  } else {
    chat.BeginHistory(prompt);
    chat.AddSystem(system);
    chat.BeginMessage("user", prompt);
    AddImagesAndText(images, prompt, chat);
  }
  return {std::move(chat), MakeWriter(Route::kGenerate, model_name)};
}

Translation ReadEmbed(const Field& body, const char* input) {
  Translation request;
  request.Set("input", nullptr, body[input]);
  request.Copy("input", body[input]);
  request.Copy("dimensions", body["dimensions"]);
  request.Set("truncate", body["truncate"].Flag(true), body["truncate"]);
  return request;
}

}  // namespace gemcut::service::ollama
