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
  if (options.thinking) Put(variables, "enable_thinking", *options.thinking);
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

Dict Part(std::string_view type, std::string_view text) {
  return {{Text("type"), Text(type)}, {Text(type), Text(text)}};
}

Dict ToDict(const ChatMessage& message, bool thought_as_part) {
  Dict entries = {{Text("role"), Text(message.role)}, {Text("content"), Text(message.content)}};
  if (message.thought.empty()) return entries;
  if (thought_as_part) {
    Put(entries, "content", jinja::List{Part("thinking", message.thought), Part("text", message.content)});
  } else {
    Put(entries, "reasoning_content", Text(message.thought));
  }
  return entries;
}

}  // namespace

absl::StatusOr<ChatTemplate> ChatTemplate::Parse(std::string_view source) {
  try {
    ChatTemplate chat;
    chat.parsed_ = std::make_shared<const jinja::Template>(jinja::Parse(source));
    if (chat.parsed_->body.empty()) jinja::Fail("it is empty");
    // Mistral's templates look for a thought among the parts of the content, and others in a field of its own.
    const auto mentions = [&](std::string_view text) { return source.find(text) != std::string_view::npos; };
    chat.takes_thought_as_part_ = mentions("[THINK]") && (mentions("'thinking'") || mentions("\"thinking\""));
    return chat;
  } catch (const jinja::Error& error) {
    return Invalid("cannot read the chat template", OnLine(error), ": ", error.cause,
                   "; correct it or use another one");
  }
}

absl::StatusOr<Prompt> ChatTemplate::Render(std::span<const ChatMessage> messages, const ChatOptions& options) const {
  try {
    const jinja::Budget budget;
    jinja::List list;
    for (const ChatMessage& message : messages) list.emplace_back(ToDict(message, takes_thought_as_part_));
    return RenderOrMerge(*parsed_, {{Text("messages"), std::move(list)}}, options);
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

absl::StatusOr<bool> ChatTemplate::HasThinkingSwitch(ChatOptions options) const {
  const ChatMessage question = {.role = "user", .content = "?"};
  options.thinking = true;
  ASSIGN_OR_RETURN(const Prompt on, Render({&question, 1}, options));
  options.thinking = false;
  ASSIGN_OR_RETURN(const Prompt off, Render({&question, 1}, options));
  return on != off;
}

}  // namespace gemcut
