#include "runtime/service/translation.h"

#include "runtime/service/chat_history.h"

namespace gemcut::service {

void Translation::Read(absl::FunctionRef<void(const Field&)> read) const try {
  read(Field(body_));
} catch (ApiError& error) {
  for (size_t end = error.param.size(); end != 0 && end != std::string::npos;
       end = error.param.find_last_of(".[", end - 1)) {
    const auto origin = origins_.find(error.param.substr(0, end));
    if (origin == origins_.end()) continue;
    std::string path = origin->second.path + (origin->second.is_copy ? error.param.substr(end) : "");
    if (error.message.starts_with(error.param + " ")) error.message.replace(0, error.param.size(), path);
    error.param = std::move(path);
    break;
  }
  throw;
}

void Translation::Copy(const std::string& name, const Field& from) {
  if (!from) return;
  body_[name] = from.json();
  origins_[name] = {from.path(), /*is_copy=*/true};
}

void Translation::Set(const std::string& name, OrderedJson value, const Field& origin) {
  body_[name] = std::move(value);
  origins_[name] = {origin.path()};
}

void Translation::CopySettings(const Field& from) {
  for (const char* name : {"temperature",
                           "top_p",
                           "top_k",
                           "min_p",
                           "seed",
                           "presence_penalty",
                           "frequency_penalty",
                           "repeat_penalty",
                           "repeat_last_n",
                           "repetition_penalty",
                           "typical_p",
                           "tfs_z",
                           "mirostat",
                           "cache_prompt",
                           "cache_salt",
                           "chat_template_kwargs",
                           "ignore_eos",
                           "logit_bias",
                           "min_tokens",
                           "max_tokens",
                           "stop",
                           "stop_token_ids",
                           "response_format",
                           "json_schema",
                           "guided_json",
                           "guided_regex",
                           "guided_choice",
                           "structured_outputs",
                           "grammar"}) {
    Copy(name, from[name]);
  }
}

void Translation::SetSchema(const Field& schema) {
  schema.Object();
  Copy("json_schema", schema);
  origins_["response_format"] = {schema.path()};
}

void Translation::AddTool(const std::string& name, const std::string& description, OrderedJson parameters,
                          const Field& origin) {
  OrderedJson& tools = body_["tools"];
  origins_[Cat("tools[", tools.size(), "]")] = {origin.path()};
  OrderedJson function = {{"name", name}, {"description", description}, {"parameters", std::move(parameters)}};
  function["strict"] = origin["strict"].Flag(false);
  tools.push_back({{"type", "function"}, {"function", std::move(function)}});
}

void Translation::BeginMessage(std::string_view role, const Field& origin) {
  const bool is_system = role == "system" || role == "developer";
  is_past_system_ |= !is_system;
  OrderedJson& messages = body_["messages"];
  if (!is_past_system_ && !messages.empty()) return;
  origins_[Cat("messages[", messages.size(), "]")] = {origin.path()};
  messages.emplace_back()["role"] = !is_system ? role : is_past_system_ ? "user" : "system";
  last()["content"] = "";
}

void Translation::AddSystem(const Field& text) {
  if (text.is_empty()) return;
  BeginMessage("system", text);
  AddText(text.Text());
}

void Translation::BeginOrResumeReply(const Field& origin) {
  if (body_["messages"].empty() || last()["role"] != "assistant") BeginMessage("assistant", origin);
}

void Translation::BeginResult(const std::string& call_id, const Field& origin) {
  BeginMessage("tool", origin);
  last()["tool_call_id"] = call_id;
}

void Translation::AddText(std::string_view text) {
  if (text.empty()) return;
  OrderedJson& content = last()["content"];
  if (content.is_array() && content.back()["type"] != "text") content.push_back(TextPart(""));
  auto& so_far = (content.is_array() ? content.back()["text"] : content).get_ref<std::string&>();
  so_far.append(so_far.empty() ? "" : "\n").append(text);
}

void Translation::AddThought(std::string_view thought) {
  if (!thought.empty()) last().emplace("reasoning_content", "").first->get_ref<std::string&>() += thought;
}

void Translation::AddImage(std::string url, const Field& origin) {
  AddPart({{"type", "image_url"}, {"image_url", std::move(url)}}, origin);
}

void Translation::AddPart(OrderedJson part, const Field& origin) {
  OrderedJson& content = last()["content"];
  if (content.is_string()) {
    OrderedJson text = std::exchange(content, OrderedJson::array());
    if (!Field(text).is_empty_text()) content.push_back(TextPart(std::move(text)));
  }
  origins_[Cat("messages[", body_["messages"].size() - 1, "].content[", content.size(), "]")] = {origin.path()};
  content.push_back(std::move(part));
}

void Translation::AddCall(const std::string& id, const std::string& name, OrderedJson arguments) {
  OrderedJson& call = last()["tool_calls"].emplace_back();
  call["id"] = id;
  call["function"] = {{"name", name}, {"arguments", std::move(arguments)}};
}

void Translation::ContinueLastReply() {
  if (last()["role"] != "assistant" || last().contains("tool_calls")) return;
  body_["continue_final_message"] = true;
  const auto format = origins_.find("response_format");
  if (format == origins_.end() || Field(last()["content"]).is_empty_text()) return;
  throw ApiError{400,
                 Cat(format->second.path, " cannot hold a message that the assistant has begun; leave out one of them"),
                 format->second.path};
}

void RefuseAny(const Field& body, std::initializer_list<const char*> names, std::string_view remedy) {
  for (const char* name : names) {
    const Field field = body[name];
    if (!field.is_empty() && field.json() != false && field.json() != 0) field.Refuse("is not supported; ", remedy);
  }
}

}  // namespace gemcut::service
