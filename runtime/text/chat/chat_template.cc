#include "runtime/text/chat/chat_template.h"

#include <utility>

#include "nlohmann/json.hpp"
#include "runtime/platform/options.h"
#include "runtime/text/chat/built_ins.h"
#include "runtime/text/chat/repairs.h"
#include "runtime/text/jinja/json.h"
#include "runtime/text/jinja/parser.h"

namespace gemcut {
namespace {

using jinja::Dict;
using jinja::Text;
using nlohmann::ordered_json;

std::string OnLine(const jinja::Error& error) { return error.line == 0 ? "" : Cat(" (line ", error.line, ")"); }

bool Mentions(std::string_view source, std::string_view text) { return source.find(text) != std::string_view::npos; }

std::string_view Trimmed(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

Prompt ToPrompt(const Text& text) {
  const std::u16string_view origins = text.origins();
  Prompt prompt;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const bool trusted = origins[begin] == jinja::kTrusted;
    end = trusted ? origins.find_first_not_of(jinja::kTrusted, begin) : origins.find(jinja::kTrusted, begin);
    prompt.push_back({std::string(text.view().substr(begin, end - begin)), trusted});
  }
  return prompt;
}

void AddOptions(Dict& variables, const ChatOptions& options, std::string_view source) {
  for (const auto& [name, text] : options.special_tokens) Put(variables, name, Text(text, jinja::kTrusted));
  Put(variables, "add_generation_prompt", options.add_generation_prompt && !options.continue_final_message);
  if (options.thinking && Mentions(source, "enable_thinking")) {
    Put(variables, "enable_thinking", *options.thinking);
  } else if (options.thinking) {
    Put(variables, "reasoning_effort", Text(*options.thinking ? "high" : "none"));
  }
  // transformers always passes these, and templates test them with `is not none`.
  for (std::string_view name : {"tools", "documents"}) {
    if (Find(variables, name) == nullptr) Put(variables, name, nullptr);
  }
}

ordered_json PartsOf(std::span<const std::string> media, const std::string& text) {
  ordered_json parts = ordered_json::array();
  for (const std::string& type : media) parts.push_back({{"type", type}});
  if (!text.empty()) parts.push_back({{"type", "text"}, {"text", text}});
  return parts;
}

ordered_json ToVariables(std::span<const ChatMessage> messages, bool thought_as_part) {
  ordered_json list = ordered_json::array();
  for (const auto& [role, content, thought, media] : messages) {
    list.push_back({{"role", role}, {"content", media.empty() ? ordered_json(content) : PartsOf(media, content)}});
    if (thought.empty()) continue;
    if (thought_as_part) {
      list.back()["content"] = {{{"type", "thinking"}, {"thinking", thought}}, {{"type", "text"}, {"text", content}}};
    } else {
      list.back()["reasoning_content"] = thought;
    }
  }
  return {{"messages", std::move(list)}};
}

std::string OtherChoices(const ChatTemplate::Named& own) {
  std::string names;
  for (const auto& [name, source] : own) {
    if (!ChatTemplate::IsName(Trimmed(source))) names += Cat(name, ", ");
  }
  return Cat("give ", OptionName(Option::kChatTemplate), IsCommandLine() ? " a Jinja file" : " Jinja source",
             ", or one of ", names, chat::BuiltInNames());
}

// Returns `text`, or the template inside it if it is JSON such as a tokenizer_config.json.
absl::StatusOr<std::string> SourceIn(std::string_view text, bool with_tools) {
  const nlohmann::json file = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!file.is_object()) return std::string(text);
  const auto listed = file.find("chat_template");
  if (listed != file.end() && listed->is_string()) return listed->get<std::string>();
  for (const char* name : {with_tools ? "tool_use" : "default", "default"}) {
    if (listed == file.end()) break;
    for (const nlohmann::json& entry : *listed) {
      if (!entry.contains("name") || entry["name"] != name || !entry.contains("template")) continue;
      if (entry["template"].is_string()) return entry["template"].get<std::string>();
    }
  }
  return Invalid(
      "the chat template is JSON with no default \"chat_template\"; give Jinja, such as a chat_template.jinja");
}

}  // namespace

absl::StatusOr<ChatTemplate> ChatTemplate::Parse(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string source, SourceIn(text, /*with_tools=*/false));
  try {
    ChatTemplate parsed;
    const std::optional<std::string> built_in = chat::BuiltInSource(Trimmed(source));
    parsed.is_built_in_ = built_in.has_value();
    parsed.source_ = std::make_shared<const std::string>(built_in ? *built_in : source);
    parsed.parsed_ = std::make_shared<const jinja::Template>(jinja::Parse(parsed.source()));
    if (parsed.parsed_->body.empty()) jinja::Fail("it is empty");
    // Mistral's templates look for a thought among the parts of the content, and others in a field of its own.
    parsed.takes_thought_as_part_ =
        Mentions(source, "[THINK]") && (Mentions(source, "'thinking'") || Mentions(source, "\"thinking\""));
    return parsed;
  } catch (const jinja::Error& error) {
    return Invalid("cannot read the chat template", OnLine(error), ": ", error.cause,
                   "; correct it or use another one");
  }
}

absl::StatusOr<ChatTemplate> ChatTemplate::Choose(const Named& own, std::string_view given, bool with_tools,
                                                  const ChatOptions& options) {
  if (own.empty() && (given.empty() || given == "default")) {
    return Invalid("the model has no chat template; give one with ", OptionName(Option::kChatTemplate),
                   IsCommandLine() ? ", or use /v1/completions" : "");
  }
  if (given.empty()) {
    given = with_tools && own.contains("tool_use") ? "tool_use" : "default";
    if (!own.contains(given)) return Invalid("the model has no default chat template; ", OtherChoices(own));
  }
  ASSIGN_OR_RETURN(const std::string source, SourceIn(own.contains(given) ? own.at(given) : given, with_tools));
  ASSIGN_OR_RETURN(ChatTemplate chosen, Parse(source));
  if (IsName(Trimmed(chosen.source()))) {
    return Invalid("there is no chat template named \"", Trimmed(source), "\"; ", OtherChoices(own));
  }
  if (chosen.DropsUsersText(options)) {
    return Invalid("the chat template prints nothing of the user's message; ", OtherChoices({}));
  }
  return chosen;
}

bool ChatTemplate::DropsUsersText(const ChatOptions& options) const {
  const ChatMessage question = {.role = "user", .content = "Why?"};
  try {
    RenderOrThrow(ToVariables({&question, 1}, takes_thought_as_part_), options);
    return false;
  } catch (const jinja::Error& error) {
    return error.cause == chat::kLeavesOutUser;  // Another error may only mean that this probe is too simple.
  }
}

RenderedChat ChatTemplate::RenderOrThrow(const ordered_json& variables, const ChatOptions& options) const {
  const jinja::Budget budget;
  Dict values = jinja::FromJson(variables).entries();
  const jinja::Value* given = Find(values, "messages");
  if (given == nullptr || !given->HasItems()) jinja::Fail("\"messages\" is not a list");
  const chat::TracedMessages messages(given->items(), options.continue_final_message, options.markers);
  AddOptions(values, options, source());
  if (is_built_in_) chat::AddBuiltInFunctions(values);
  chat::Fitted fitted = chat::RenderFitted(*parsed_, std::move(values), messages);
  return {ToPrompt(fitted.prompt), std::move(fitted.media)};
}

absl::StatusOr<Prompt> ChatTemplate::Render(std::span<const ChatMessage> messages, const ChatOptions& options) const {
  return RenderJson(ToVariables(messages, takes_thought_as_part_), options);
}

absl::StatusOr<Prompt> ChatTemplate::RenderJson(const ordered_json& variables, const ChatOptions& options) const {
  ASSIGN_OR_RETURN(RenderedChat rendered, RenderJsonWithMedia(variables, options));
  return std::move(rendered.prompt);
}

absl::StatusOr<RenderedChat> ChatTemplate::RenderWithMedia(std::span<const ChatMessage> messages,
                                                           const ChatOptions& options) const {
  return RenderJsonWithMedia(ToVariables(messages, takes_thought_as_part_), options);
}

absl::StatusOr<RenderedChat> ChatTemplate::RenderJsonWithMedia(const ordered_json& variables,
                                                               const ChatOptions& options) const {
  try {
    return RenderOrThrow(variables, options);
  } catch (const jinja::Error& error) {
    return Invalid("the chat template ", error.refusal ? "refuses" : "cannot render", " this conversation",
                   OnLine(error), ": ", error.cause, "; change the messages or use another template");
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
