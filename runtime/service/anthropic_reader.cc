#include "runtime/service/anthropic_api.h"

namespace gemcut::service::anthropic {
namespace {

void AddBlock(const Field& block, Translation& chat) {
  const std::string& type = block["type"].Text();
  if (type == "text") return chat.AddText(block["text"].Text());
  if (type == "tool_reference") return chat.AddText(block["tool_name"].Text());  // Every tool is offered already.
  if (type != "image" && type != "document") {
    block.Refuse("is a block of type ", Quoted(type), ", which gemcut does not read there; give text or image");
  }
  const Field source = block["source"];
  if (type == "image") {
    if (source["type"].Text() == "base64") return chat.AddBase64Image(source["data"]);
    source.Refuse("is not base64, and gemcut opens no URL or file; send the image's own bytes");
  }
  if (source["type"].Text() != "text") source.Refuse("is not plain text, and gemcut reads no PDF; send its text");
  for (const Field& text : {block["title"], block["context"], source["data"]}) chat.AddText(text.TextOrNone());
}

void AddContent(const Field& content, Translation& chat) {
  if (!content.json().is_array()) return chat.AddText(content.Text());
  for (const Field& block : content.List(0, kMostParts)) AddBlock(block, chat);
}

// Claude Code starts with a block that differs in each conversation, which would defeat the prefix cache.
void AddSystem(const Field& system, Translation& chat) {
  if (!system.json().is_array()) return chat.AddSystem(system);
  for (const Field& block : system.List(0, kMostParts)) {
    if (block["text"].Text().starts_with("x-anthropic-billing-header")) continue;
    chat.BeginMessage("system", system);
    AddBlock(block, chat);
  }
}

void AddReply(const Field& message, Translation& chat) {
  chat.BeginOrResumeReply(message);
  if (!message["content"].json().is_array()) return AddContent(message["content"], chat);
  for (const Field& block : message["content"].List(0, kMostParts)) {
    const std::string& type = block["type"].Text();
    if (type == "thinking") {
      chat.AddThought(block["thinking"].Text());
    } else if (type == "tool_use") {
      chat.AddCall(block["id"].Text(), block["name"].Text(), block["input"].Object());
    } else if (type != "redacted_thinking") {
      AddBlock(block, chat);
    }
  }
}

// Results come first, since a template wants them straight after their calls.
void AddTurn(const Field& message, Translation& chat) {
  const std::string& role = message["role"].Text();
  if (role == "assistant") return AddReply(message, chat);
  if (role != "user" && role != "system") message["role"].Refuse("is ", Quoted(role), "; give user or assistant");
  const Field content = message["content"];
  if (!content.json().is_array()) {
    chat.BeginMessage(role, message);
    return AddContent(content, chat);
  }
  std::vector<Field> others;
  for (const Field& block : content.List(1, kMostParts)) {
    if (block["type"].Text() != "tool_result") {
      others.push_back(block);
      continue;
    }
    chat.BeginResult(block["tool_use_id"].Text(), block);
    if (block["is_error"].Flag(false)) chat.AddText("Error:");
    if (block["content"]) AddContent(block["content"], chat);
  }
  if (!others.empty()) chat.BeginMessage(role, message);
  for (const Field& block : others) AddBlock(block, chat);
}

void AddTools(const Field& body, Translation& chat) {
  for (const Field& tool : ItemsOf(body["tools"], kMostTools)) {
    if (const Field type = tool["type"]; type && type.Text() != "custom")
      type.Refuse("is ", Quoted(type.Text()), ", a tool of Anthropic's own; give only tools with an input_schema");
    chat.AddTool(tool["name"].Text(), tool["description"].TextOrNone(), tool["input_schema"].Object(), tool);
  }
  const Field choice = body["tool_choice"];
  if (!choice) return;
  const std::string& type = choice["type"].Text();
  if (type == "tool") {
    chat.Set("tool_choice", {{"function", {{"name", choice["name"].Text()}}}}, choice["name"]);
  } else if (type == "auto" || type == "none" || type == "any") {
    chat.Set("tool_choice", type == "any" ? "required" : type, choice);
  } else {
    choice["type"].Refuse("is ", Quoted(type), "; give auto, any, tool or none");
  }
  chat.Set("parallel_tool_calls", !choice["disable_parallel_tool_use"].Flag(false), choice);
}

}  // namespace

ApiCall Read(const Field& body, const std::string& model_name) {
  RefuseAny(body, {"container", "mcp_servers"});
  Translation chat;
  chat.CopySettings(body);
  chat.Copy("stop", body["stop_sequences"]);
  chat.Copy("stream", body["stream"]);
  if (const Field thinking = body["thinking"]) {
    chat.Set("enable_thinking", thinking["type"].Text() != "disabled", thinking);
    chat.Set("include_reasoning", thinking["display"].json() != "omitted", thinking);
  }
  for (const Field& format : {body["output_format"], body["output_config"]["format"]}) {
    if (format) chat.SetSchema(format["schema"]);
  }
  AddTools(body, chat);

  chat.BeginHistory(body["messages"]);
  AddSystem(body["system"], chat);
  for (const Field& message : body["messages"].List(1, kMostMessages)) AddTurn(message, chat);
  chat.ContinueLastReply();
  return {std::move(chat), MakeWriter(model_name)};
}

}  // namespace gemcut::service::anthropic
