#include "runtime/text/chat_template.h"

#include <utility>

#include "runtime/text/chat_messages.h"
#include "runtime/text/jinja/evaluator.h"
#include "runtime/text/jinja/json.h"
#include "runtime/text/jinja/parser.h"

namespace gemcut {
namespace {

using jinja::Dict;
using jinja::Text;
using jinja::Value;

std::string OnLine(const jinja::Error& error) { return error.line == 0 ? "" : Cat(" (line ", error.line, ")"); }

absl::Status RenderError(const jinja::Error& error) {
  return Invalid("the chat template ", error.refusal ? "refuses" : "cannot render", " this conversation", OnLine(error),
                 ": ", error.cause, "; change the messages or use another template");
}

Prompt ToPrompt(const Text& text) {
  Prompt prompt;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool trusted = text.origins()[i] == jinja::kTrusted;
    if (prompt.empty() || prompt.back().trusted != trusted) prompt.push_back({.trusted = trusted});
    prompt.back().text += text.view()[i];
  }
  return prompt;
}

void AddOptions(Dict& variables, const ChatOptions& options) {
  for (const auto& [name, text] : options.special_tokens) Put(variables, name, Text(text, jinja::kTrusted));
  Put(variables, "add_generation_prompt", options.add_generation_prompt);
  // transformers always passes these, and templates test them with `is not none`.
  for (std::string_view name : {"tools", "documents"}) {
    if (Find(variables, name) == nullptr) Put(variables, name, nullptr);
  }
}

// Losing a system message counts as a refusal.
Text RenderMessages(const jinja::Template& parsed, Dict variables, const ChatMessages& messages) {
  Put(variables, "messages", messages.list());
  Text output = jinja::Render(parsed, variables);
  if (!messages.SystemTextIsIn(output))
    throw jinja::Error{.cause = "it leaves out the system message", .refusal = true};
  return output;
}

Prompt RenderOrMerge(const jinja::Template& parsed, Dict variables, const ChatOptions& options) {
  const Value* given = Find(variables, "messages");
  if (given == nullptr || !given->HasItems()) jinja::Fail("\"messages\" is not a list");
  ChatMessages messages(given->items());
  AddOptions(variables, options);
  for (const auto merge : {&ChatMessages::JoinRepeatedRoles, &ChatMessages::FoldSystemIntoUser}) {
    try {
      return ToPrompt(RenderMessages(parsed, variables, messages));
    } catch (const jinja::Error& error) {
      if (!error.refusal) throw;
    }
    (messages.*merge)();
  }
  return ToPrompt(RenderMessages(parsed, variables, messages));
}

Dict ToVariables(std::span<const ChatMessage> messages) {
  jinja::List list;
  for (const auto& [role, content] : messages) {
    list.emplace_back(Dict{{Text("role"), Text(role)}, {Text("content"), Text(content)}});
  }
  return {{Text("messages"), std::move(list)}};
}

}  // namespace

absl::StatusOr<ChatTemplate> ChatTemplate::Parse(std::string_view source) {
  try {
    auto parsed = std::make_shared<const jinja::Template>(jinja::Parse(source));
    if (parsed->body.empty()) jinja::Fail("it is empty");
    return ChatTemplate(std::move(parsed));
  } catch (const jinja::Error& error) {
    return Invalid("cannot read the chat template", OnLine(error), ": ", error.cause,
                   "; correct it or use another one");
  }
}

absl::StatusOr<Prompt> ChatTemplate::Render(std::span<const ChatMessage> messages, const ChatOptions& options) const {
  try {
    const jinja::Budget budget;
    return RenderOrMerge(*parsed_, ToVariables(messages), options);
  } catch (const jinja::Error& error) {
    return RenderError(error);
  }
}

absl::StatusOr<Prompt> ChatTemplate::RenderJson(const nlohmann::ordered_json& variables,
                                                const ChatOptions& options) const {
  try {
    const jinja::Budget budget;
    return RenderOrMerge(*parsed_, jinja::FromJson(variables).entries(), options);
  } catch (const jinja::Error& error) {
    return RenderError(error);
  }
}

}  // namespace gemcut
