#include "runtime/service/prompt_fields.h"

#include "runtime/service/chat_history.h"
#include "runtime/service/shape_fields.h"

namespace gemcut::service {
namespace {

std::vector<int32_t> Fitted(std::vector<int32_t> ids, const Field& field, const TextModel& model) {
  if (const absl::Status status = CheckCompletion({}, std::ssize(ids), model.context_size); !status.ok()) {
    ApiError error = ErrorOf(status, field.path());
    if (std::ssize(ids) >= model.context_size) error.code = "context_length_exceeded";
    throw std::move(error);
  }
  return ids;
}

OrderedJson ReadTemplateVariables(const Field& body) {
  const Field given = body["chat_template_kwargs"];
  OrderedJson variables = given ? given.Object() : OrderedJson::object();
  if (const Field effort = body["reasoning_effort"]) variables.emplace("enable_thinking", effort.Text() != "none");
  variables.erase("tools");
  return variables;
}

}  // namespace

ChatPrompt ReadChatPrompt(const Field& body, const TextModel& model, bool offers_tools) {
  ChatPrompt read;
  OrderedJson variables = ReadTemplateVariables(body);
  read.may_think = variables.value("enable_thinking", OrderedJson()) != false;
  if (offers_tools) variables["tools"] = ToolsForTemplate(body["tools"]);
  variables["messages"] = ReadHistory(body["messages"], *model.chat, read.call_ids);
  const Prompt prompt =
      Need(model.chat->RenderJson(variables, {.special_tokens = model.tokenizer.template_variables()}), "messages");
  read.ids = Fitted(Need(model.tokenizer.Encode(prompt), "messages"), body["messages"], model);
  return read;
}

std::vector<int32_t> ReadTextPrompt(const Field& prompt, const Field& /*body*/, const TextModel& model) {
  return Fitted(prompt.json().is_string() ? Need(model.tokenizer.Encode(prompt.Text(), {.parse_special = true}))
                                          : prompt.TokenIds(model.vocab_size),
                prompt, model);
}

}  // namespace gemcut::service
