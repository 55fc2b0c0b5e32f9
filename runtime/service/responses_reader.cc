#include "runtime/service/responses_api.h"

namespace gemcut::service::responses {
namespace {

// Codex's namespaces, such as "mcp__files__", may have the separator already.
std::string FlatName(const std::string& name_space, const std::string& name) {
  return Cat(name_space, name_space.empty() || name_space.ends_with("__") ? "" : "__", name);
}

std::string FlatNameOf(const Field& call) { return FlatName(call["namespace"].TextOrNone(), call["name"].Text()); }

OrderedJson CustomParameters() {
  OrderedJson parameters = {{"type", "object"}};
  parameters["properties"][kCustomArgument]["type"] = "string";
  parameters["required"].push_back(kCustomArgument);
  return parameters;
}

class RequestReader {
 public:
  ApiCall Read(const Field& body, const std::string& model_name) && {
    RefuseAny(body, {"previous_response_id", "conversation", "prompt"}, "nothing is stored, so send the whole input");
    RefuseAny(body, {"background", "context_management", "moderation"});
    RefuseLogprobs(body);
    if (const Field truncation = body["truncation"]; truncation && truncation.Text() != "disabled")
      truncation.Refuse("is not supported; shorten the input");
    chat_.CopySettings(body);
    chat_.Copy("max_tokens", body["max_output_tokens"]);
    chat_.Copy("stream", body["stream"]);
    chat_.Copy("parallel_tool_calls", body["parallel_tool_calls"]);
    chat_.Copy("reasoning_effort", body["reasoning"]["effort"]);
    ReadFormat(body["text"]["format"]);
    AddTools(body["tools"]);
    ReadToolChoice(body["tool_choice"]);
    ReadInput(body);
    return {std::move(chat_), MakeWriter(SettingsOf(body, model_name), std::move(tools_)), body["stream"].Flag(false)};
  }

 private:
  static void RefuseLogprobs(const Field& body) {
    constexpr std::string_view kRemedy = "use /v1/chat/completions for logprobs";
    RefuseAny(body, {"top_logprobs"}, kRemedy);
    for (const Field& included : ItemsOf(body["include"], kMostParts)) {
      if (included.Text().ends_with("logprobs")) included.Refuse("is not supported; ", kRemedy);
    }
  }

  static OrderedJson SettingsOf(const Field& body, const std::string& model_name) {
    OrderedJson settings = OrderedJson::parse(R"({"tools": [], "tool_choice": "auto", "parallel_tool_calls": true})");
    for (const char* name : {"tools", "tool_choice", "parallel_tool_calls", "instructions", "max_output_tokens",
                             "temperature", "top_p", "metadata"}) {
      if (body[name] || !settings.contains(name)) settings[name] = body[name].json();
    }
    settings["model"] = model_name;
    return settings;
  }

  void ReadFormat(const Field& format) {
    if (format && format["type"].Text() == "json_schema") return chat_.SetSchema(format["schema"]);
    chat_.Copy("response_format", format);
  }

  void AddTools(const Field& tools) {
    for (const Field& tool : ItemsOf(tools, kMostTools)) {
      const std::string& type = tool["type"].Text();
      if (type.starts_with("web_search")) continue;  // Codex always offers it.
      if (type != "namespace") {
        AddTool(tool, "", "");
        continue;
      }
      std::string preface = tool["description"].TextOrNone();
      for (const Field& member : tool["tools"].List(0, kMostTools))
        AddTool(member, tool["name"].Text(), std::exchange(preface, {}));
    }
  }

  void AddTool(const Field& tool, const std::string& name_space, const std::string& preface) {
    const std::string& type = tool["type"].Text();
    const bool is_custom = type == "custom";
    if (!is_custom && type != "function")
      tool["type"].Refuse("is ", Quoted(type), ", a tool of OpenAI's own; give function, custom or namespace");
    const std::string name = FlatName(name_space, tool["name"].Text());
    if (!tools_.emplace(name, ToolOrigin{tool["name"].Text(), name_space, is_custom}).second)
      tool["name"].Refuse("makes a second tool named ", Quoted(name), "; rename one");
    std::string description = Cat(preface, preface.empty() ? "" : "\n", tool["description"].TextOrNone());
    if (const Field grammar = tool["format"]["definition"])
      description += Cat("\nThe input must follow this grammar:\n", grammar.Text());
    chat_.AddTool(name, description, is_custom ? CustomParameters() : tool["parameters"].json(), tool);
  }

  void ReadToolChoice(const Field& choice) {
    if (!choice.json().is_object()) return chat_.Copy("tool_choice", choice);
    const auto named = [](const Field& tool) { return OrderedJson{{"function", {{"name", FlatNameOf(tool)}}}}; };
    if (choice["type"].Text() != "allowed_tools") return chat_.Set("tool_choice", named(choice), choice["name"]);
    OrderedJson allowed = {{"mode", choice["mode"].Text()}, {"tools", OrderedJson::array()}};
    for (const Field& tool : choice["tools"].List(0, kMostTools)) allowed["tools"].push_back(named(tool));
    chat_.Set("tool_choice", {{"type", "allowed_tools"}, {"allowed_tools", std::move(allowed)}}, choice);
  }

  void ReadInput(const Field& body) {
    const Field instructions = body["instructions"], input = body["input"];
    chat_.BeginHistory(input);
    chat_.AddSystem(instructions);
    if (input.json().is_array()) {
      for (const Field& item : input.List(1, kMostMessages)) AddItem(item);
    } else {
      chat_.BeginMessage("user", input);
      chat_.AddText(input.Text());
    }
  }

  // The thought, the text and the calls of one reply are neighbouring items.
  void AddItem(const Field& item) {
    const std::string type = item["type"] ? item["type"].Text() : "message";
    if (type == "message") {
      const std::string& role = item["role"].Text();
      role == "assistant" ? chat_.BeginOrResumeReply(item) : chat_.BeginMessage(role, item);
      AddContent(item["content"]);
    } else if (type == "function_call" || type == "custom_tool_call") {
      chat_.BeginOrResumeReply(item);
      chat_.AddCall(
          item["call_id"].Text(), FlatNameOf(item),
          type == "function_call" ? item["arguments"].json() : OrderedJson{{kCustomArgument, item["input"].Text()}});
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      chat_.BeginResult(item["call_id"].TextOrNone(), item);
      AddContent(item["output"]);
    } else if (type == "reasoning") {
      for (const Field& part : ItemsOf(item[item["content"].is_empty() ? "summary" : "content"], kMostParts)) {
        chat_.BeginOrResumeReply(item);
        chat_.AddThought(part["text"].Text());
      }
    } else if (type == "additional_tools") {
      AddTools(item["tools"]);
    } else if (type != "web_search_call") {
      item.Refuse("is an item of type ", Quoted(type), ", which gemcut does not read; ",
                  "give messages, reasoning, calls and their outputs, each in full");
    }
  }

  void AddContent(const Field& content) {
    if (!content.json().is_array()) return chat_.AddText(content.Text());
    for (const Field& part : content.List(0, kMostParts)) {
      const std::string& type = part["type"].Text();
      if (type == "input_text" || type == "output_text" || type == "text" || type == "refusal") {
        chat_.AddText(part[type == "refusal" ? "refusal" : "text"].Text());
      } else if (type == "input_image") {
        chat_.AddImage(part["image_url"].Text(), part["image_url"]);
      } else if (type == "input_audio") {
        chat_.AddPart(part.json(), part);
      } else {
        part.Refuse("is a part of type ", Quoted(type), ", which gemcut does not read; give input_text or input_image");
      }
    }
  }

  Translation chat_;
  ToolOrigins tools_;
};

}  // namespace

ApiCall Read(const Field& body, const std::string& model_name) { return RequestReader().Read(body, model_name); }

}  // namespace gemcut::service::responses
