#include "runtime/service/described_tools.h"

#include "runtime/service/chat_history.h"
#include "runtime/service/field.h"
#include "runtime/text/toolcalls/tool_style.h"

namespace gemcut::service {
namespace {

// With the spaces that a model writes, so that the next turn's prompt has the tokens of its reply.
std::string SpacedJson(const OrderedJson& value) {
  if (!value.is_structured()) return JsonText(value);
  std::string text;
  for (auto item = value.begin(); item != value.end(); ++item)
    text += Cat(text.empty() ? "" : ", ", value.is_object() ? JsonText(item.key()) + ": " : "", SpacedJson(*item));
  return value.is_object() ? Cat("{", text, "}") : Cat("[", text, "]");
}

std::string CallText(std::string_view name, std::string_view arguments) {
  return Cat(kDescribedTools.opener, "\n{\"name\": ", name, ", \"arguments\": ", arguments, "}\n",
             kDescribedTools.closer);
}

// The content is a string, or a list of parts.
void Surround(const std::string& before, OrderedJson& content, const std::string& after) {
  if (content.is_string()) {
    content = Cat(before, content.get_ref<const std::string&>(), after);
    return;
  }
  if (!before.empty()) content.insert(content.begin(), TextPart(before));
  content.push_back(TextPart(after));
}

void WriteCalls(OrderedJson& message) {
  std::string text;
  for (const OrderedJson& call : message["tool_calls"]) {
    const OrderedJson& function = call["function"];
    text += Cat(text.empty() && Field(message["content"]).is_empty_text() ? "" : "\n",
                CallText(JsonText(function["name"]), SpacedJson(function["arguments"])));
  }
  Surround("", message["content"], text);
  message.erase("tool_calls");
}

void WriteResult(OrderedJson& message) {
  const std::string name = message.contains("name") ? Cat(" name=", JsonText(message["name"])) : "";
  Surround(Cat("<tool_result", name, ">\n"), message["content"], "\n</tool_result>");
  message = {{"role", "user"}, {"content", std::move(message["content"])}};
}

bool HasCalls(const OrderedJson& message) { return message["role"] == "assistant" && message.contains("tool_calls"); }

void WriteAsText(OrderedJson& history) {
  for (OrderedJson& message : history) {
    if (message["role"] == "tool") WriteResult(message);
    if (HasCalls(message)) WriteCalls(message);
  }
}

}  // namespace

void KeepCalls(const ChatTemplate& chat, const ChatOptions& options, OrderedJson& history) {
  if (std::none_of(history.begin(), history.end(), HasCalls)) return;
  const auto prompt_with = [&](const char* name) {
    OrderedJson probe = OrderedJson::parse(R"({"messages": [{"role": "user", "content": "?"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "a1b2c3d4e", "type": "function"}]},
        {"role": "tool", "content": "!", "tool_call_id": "a1b2c3d4e", "name": "f"}]})");
    probe["messages"][1]["tool_calls"][0]["function"] = {{"name", name}, {"arguments", {{name, 1}}}};
    return chat.RenderJson(probe, {.special_tokens = options.special_tokens});
  };
  const absl::StatusOr<Prompt> one = prompt_with("f"), other = prompt_with("g");
  if (one.ok() && other.ok() && *one == *other) WriteAsText(history);
}

void DescribeTools(const OrderedJson& tools, OrderedJson& history) {
  WriteAsText(history);
  std::string text = "You have these tools. Each line gives one, with a JSON Schema for its arguments.\n\n";
  for (const OrderedJson& tool : tools) text += SpacedJson(tool["function"]) + "\n";
  text += Cat("\nTo call a tool, write exactly this, and end your turn:\n\n", CallText("\"NAME\"", "{...}"),
              "\n\nThe next message will have its result. If no tool helps, answer in words.");
  if (history.front()["role"] == "system") return Surround("", history.front()["content"], "\n\n" + text);
  history.insert(history.begin(), OrderedJson{{"role", "system"}, {"content", text}});
}

}  // namespace gemcut::service
