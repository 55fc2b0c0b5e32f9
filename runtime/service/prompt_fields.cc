#include "runtime/service/prompt_fields.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "runtime/platform/options.h"
#include "runtime/service/chat_history.h"
#include "runtime/service/described_tools.h"
#include "runtime/service/shape_fields.h"
#include "runtime/text/chat/prompt_limit.h"

namespace gemcut::service {
namespace {

[[noreturn]] void RefuseAsTooLong(const absl::Status& status, const Field& field) {
  ApiError error = ErrorOf(status, field.path());
  error.code = kContextExceeded;
  throw std::move(error);
}

void CheckFits(const TokenPrompt& prompt, const Field& field, const TextModel& model, bool adds_system = false) {
  if (const absl::Status fits = CheckCountedPromptFits(prompt, model.context_size, adds_system); !fits.ok())
    RefuseAsTooLong(fits, field);
  Need(CheckCompletion({}, std::ssize(prompt.tokens), model.context_size), field.path());
}

EncodeOptions ReadEncodeOptions(const Field& body, const TextModel& model) {
  return {.add_bos = body["add_special_tokens"].Flag(true),
          .parse_special = true,
          .max_tokens = CountedTokens(model.context_size)};
}

std::vector<std::string_view> TextsOf(const OrderedJson& content) {
  if (content.is_string()) return {content.get_ref<const std::string&>()};
  std::vector<std::string_view> texts;
  for (const OrderedJson& part : content) {
    if (part.contains("text")) texts.emplace_back(part["text"].get_ref<const std::string&>());
  }
  return texts;
}

// The texts that every template prints, a line each. Templates trim them, and may drop an assistant's thought and what
// it said beside its calls.
std::string PrintedTexts(const OrderedJson& history) {
  std::string printed;
  for (const OrderedJson& message : history) {
    if (message.contains("tool_calls")) {
      for (const OrderedJson& call : message["tool_calls"]) printed += JsonText(call["function"]["arguments"]);
      continue;
    }
    for (const std::string_view text : TextsOf(message["content"])) {
      const bool has_thought = text.find("</think>") != text.npos || text.find("<|channel>") != text.npos;
      if (has_thought && message["role"] == "assistant") continue;
      const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
      printed.append(trimmed.data(), trimmed.size()).push_back('\n');
    }
  }
  return printed;
}

// Returns whether it added one.
bool AddSystemPrompt(const std::string& text, OrderedJson& history) {
  const auto is_system = [](const OrderedJson& message) { return message["role"] == "system"; };
  if (text.empty() || std::ranges::any_of(history, is_system)) return false;
  history.insert(history.begin(), OrderedJson{{"role", "system"}, {"content", text}});
  return true;
}

// Rendering costs many times the history's size, and under some templates its square.
void RefuseIfFarTooLong(const OrderedJson& history, const Field& messages, const TextModel& model) {
  const size_t too_many = 2 * CountedTokens(model.context_size);
  const std::string printed = PrintedTexts(history);
  if (printed.size() < too_many) return;
  if (Need(model.tokenizer.Encode(printed, {.max_tokens = too_many}), "messages").size() < too_many) return;
  RefuseAsTooLong(PromptFarTooLong(model.context_size), messages);
}

// vLLM takes the arguments of transformers' apply_chat_template in either place.
Field TemplateArgument(const Field& body, const std::string& name) {
  return body[name] ? body[name] : body["chat_template_kwargs"][name];
}

OrderedJson ReadTemplateVariables(const Field& body, const ChatOptions& options) {
  if (const Field source = TemplateArgument(body, "chat_template"); source && !source.is_empty_text()) {
    source.Refuse("cannot be set in a request; choose the template at the start, with ",
                  OptionName(Option::kChatTemplate));
  }
  const Field given = body["chat_template_kwargs"];
  OrderedJson variables = given ? given.Object() : OrderedJson::object();
  for (const auto& [name, value] : variables.items()) {
    if (value.is_null() || (name != "messages" && name != "tools" && !options.special_tokens.contains(name))) continue;
    given[name].Refuse("would replace what the request or the model gives; leave it out");
  }
  return variables;
}

ChatOptions ReadChatOptions(const Field& body, const TextModel& model) {
  ChatOptions options = {.special_tokens = model.tokenizer.template_variables()};
  // Mistral's API marks the message itself. On an earlier one, the mark is left over from its own turn.
  const Field last = body["messages"].List(1, SIZE_MAX).back();
  options.continue_final_message = TemplateArgument(body, "continue_final_message").Flag(last["prefix"].Flag(false));
  const Field opens_turn = TemplateArgument(body, "add_generation_prompt");
  options.add_generation_prompt = opens_turn.Flag(!options.continue_final_message);
  if (options.add_generation_prompt && options.continue_final_message) {
    opens_turn.Refuse("opens a new turn, and continue_final_message or prefix goes on with the last; set only one");
  }
  return options;
}

RenderedChat RenderWithDocuments(const ChatTemplate& chat, OrderedJson variables, const ChatOptions& options,
                                 const Field& documents) {
  absl::StatusOr<RenderedChat> without = chat.RenderJsonWithMedia(variables, options);
  if (documents.json().empty()) return Need(std::move(without), "messages");
  for (const Field& document : documents.List(1, SIZE_MAX)) variables["documents"].push_back(document.Object());
  RenderedChat with = Need(chat.RenderJsonWithMedia(variables, options), "messages");
  if (without.ok() && without->prompt == with.prompt)
    documents.Refuse("are not read by this chat template; put them in a message");
  return with;
}

constexpr std::array kEfforts = {"none", "minimal", "low", "medium", "high", "xhigh", "max"};

bool IsUsualEffort(const Field& effort) { return std::ranges::count(kEfforts, effort.Text()) > 0; }

// A template takes a value of its own if it treats it otherwise than a made-up one.
void CheckEffort(const Field& effort, const ChatTemplate& chat, const ChatOptions& options) {
  if (IsUsualEffort(effort)) return;
  const auto prompt_for = [&](const std::string& value) {
    const OrderedJson question = {{"role", "user"}, {"content", "?"}};
    return chat.RenderJson({{"messages", OrderedJson::array({question})}, {"reasoning_effort", value}},
                           {.special_tokens = options.special_tokens});
  };
  const absl::StatusOr<Prompt> own = prompt_for(effort.Text()), other = prompt_for("?");
  if (own.ok() && (!other.ok() || *own != *other)) return;
  effort.Refuse("is ", Quoted(effort.Text()), ", which this chat template does not know; give one of ",
                absl::StrJoin(kEfforts, ", "));
}

// One setting, which some clients send inside "reasoning".
Field Either(const Field& usual, const Field& nested) {
  if (usual && nested && usual.json() != nested.json()) nested.Refuse("differs from ", usual.path(), "; give one");
  return nested ? nested : usual;
}

// Adds "reasoning_effort" and "enable_thinking" to a template's `variables`, unless they are there.
void AddThinkingVariables(const Field& body, const ChatTemplate& chat, const ChatOptions& options,
                          OrderedJson& variables) {
  const Field reasoning = body["reasoning"];
  if (const Field budget = reasoning["max_tokens"]) budget.Refuse("is not supported; use reasoning.effort");
  const Field argument = body["chat_template_kwargs"]["reasoning_effort"];
  if (argument.json().is_string()) CheckEffort(argument, chat, options);

  const Field enabled = Either(body["enable_thinking"], reasoning["enabled"]);
  const Field effort = Either(body["reasoning_effort"], reasoning["effort"]);
  if (enabled) variables.emplace("enable_thinking", enabled.Flag(true));
  if (effort) {
    CheckEffort(effort, chat, options);
    variables.emplace("reasoning_effort", effort.Text());
    if (IsUsualEffort(effort)) variables.emplace("enable_thinking", effort.Text() != "none");
  } else if (enabled && chat.source().find("enable_thinking") == std::string_view::npos) {
    variables.emplace("reasoning_effort", enabled.Flag(true) ? "high" : "none");
  }
}

}  // namespace

ChatPrompt EncodeChatPrompt(const Field& body, const TextModel& model, bool offers_tools, const MediaList& attached) {
  const bool describes_tools = offers_tools && model.tool_style == &kDescribedTools;
  const absl::StatusOr<ChatTemplate>& chat = offers_tools && !describes_tools ? model.chat_with_tools : model.chat;
  Need(chat.status());
  ChatPrompt read;
  MediaParts media(model, attached);
  OrderedJson history = ReadHistory(body["messages"], *chat, read.call_ids, media);
  read.adds_system = AddSystemPrompt(model.system_prompt, history);
  RefuseIfFarTooLong(history, body["messages"], model);
  ChatOptions options = ReadChatOptions(body, model);
  options.markers = media.markers();
  const std::vector<std::string_view> last_texts = TextsOf(history.back()["content"]);
  const bool is_mid_text = options.continue_final_message && !last_texts.empty() && !last_texts.back().empty();
  if (is_mid_text) read.position = StreamDecoder::Position::kContinuation;

  OrderedJson variables = ReadTemplateVariables(body, options);
  AddThinkingVariables(body, *chat, options, variables);
  read.may_think = !is_mid_text && variables.value("enable_thinking", OrderedJson()) != false;
  variables.erase("documents");
  if (describes_tools) {
    DescribeTools(ToolsForTemplate(body["tools"]), history);
  } else if (offers_tools) {
    variables["tools"] = ToolsForTemplate(body["tools"]);
  } else if (model.tool_style == &kDescribedTools) {
    KeepCalls(*chat, options, history);
  }
  variables["messages"] = std::move(history);
  const auto [prompt, order] =
      RenderWithDocuments(*chat, std::move(variables), options, TemplateArgument(body, "documents"));
  const EncodeOptions encoding = ReadEncodeOptions(body, model);
  read.prompt = Need(model.media.Encode(prompt, media.Decode(order), encoding), "messages");
  if (read.prompt.tokens.size() >= encoding.max_tokens)
    CheckFits(read.prompt, body["messages"], model, read.adds_system);
  return read;
}

ChatPrompt ReadChatPrompt(const Field& body, const TextModel& model, bool offers_tools, const MediaList& attached) {
  ChatPrompt read = EncodeChatPrompt(body, model, offers_tools, attached);
  CheckFits(read.prompt, body["messages"], model, read.adds_system);
  return read;
}

std::vector<int32_t> ReadTextPrompt(const Field& prompt, const Field& body, const TextModel& model) {
  std::vector<int32_t> ids = prompt.json().is_string()
                                 ? Need(model.tokenizer.Encode(prompt.Text(), ReadEncodeOptions(body, model)))
                                 : prompt.TokenIds(model.vocab_size);
  CheckFits({.tokens = ids}, prompt, model);
  return ids;
}

}  // namespace gemcut::service
