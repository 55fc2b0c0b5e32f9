#include "runtime/service/thinking_fields.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"

namespace gemcut::service {
namespace {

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

}  // namespace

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

}  // namespace gemcut::service
