#include "runtime/text/chat/built_ins.h"

#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "runtime/platform/status.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::chat {
namespace {

// The first loop refuses what needs a repair, and finds the turns that get the system text and the tools. A user's
// only image moves from the end of a message to its start, as in mistral-common.
constexpr std::string_view kTurns = R"(
{%- macro text(message) %}
  {%- if message.content is string %}{{ message.content }}
  {%- else %}
    {%- set parts = message.content %}
    {%- set images = parts | selectattr('type', 'eq', 'image') | list %}
    {%- set moves = message.role == 'user' and images | length == 1 and parts[-1].type == 'image' %}
    {%- for part in (images + parts[:-1] if moves else parts) %}
      {%- if part.type == 'image' %}[IMG]
      {%- else %}{{ '\n\n' if not loop.first and loop.previtem.type != 'image' }}{{ '' + part.text }}
      {%- endif %}
    {%- endfor %}
  {%- endif %}
{%- endmacro %}
{%- macro spaced(words) %}{{ space if words }}{{ words }}{% endmacro %}

{%- set seen = namespace(role='system', systems=[], first_user=0, last_user=0, tools=[], texts=[]) %}
{%- for message in messages %}
  {%- if message.role not in ['system', 'user', 'assistant', 'tool'] %}
    {{- raise_exception('the roles are system, user, assistant and tool') }}
  {%- elif version == 1 and (tools or message.tool_calls or message.role == 'tool') %}
    {{- raise_exception('this version has no tools') }}
  {%- elif message.role == seen.role == 'assistant' and not loop.previtem.tool_calls %}
    {{- raise_exception('roles must alternate') }}
  {%- elif message.role == 'assistant' and not (text(message) or message.tool_calls) %}
    {{- raise_exception('a reply is empty') }}
  {%- elif message.role == 'system' and version < 7 and seen.role != 'system' %}
    {{- raise_exception('system messages come first') }}
  {%- elif message.role == 'system' and version < 7 and text(message) %}
    {%- set seen.systems = seen.systems + [text(message)] %}
  {%- elif message.role == 'user' and (loop.last or loop.nextitem.role != 'user') %}
    {%- set seen.first_user = seen.first_user or loop.index %}
    {%- set seen.last_user = loop.index %}
  {%- endif %}
  {%- set seen.role = message.role %}
{%- endfor %}
{%- if tools and not seen.last_user %}{{ raise_exception('tools need a message from the user') }}{% endif %}
{%- for tool in tools or [] %}
  {%- set f = tool.function %}
  {%- set function = {'name': f.name, 'description': f.description or '', 'parameters': f.parameters or {} } %}
  {%- set seen.tools = seen.tools + [{'type': 'function', 'function': function}] %}
{%- endfor %}

{{- bos_token }}
{%- for message in messages %}
  {%- if message.role == 'user' and not loop.last and loop.nextitem.role == 'user' %}
    {%- set seen.texts = seen.texts + [text(message)] %}
  {%- elif message.role == 'user' %}
    {%- set systems = seen.systems if loop.index == (seen.first_user if version == 1 else seen.last_user) else [] %}
    {%- set words = (systems + seen.texts + [text(message)]) | select | join('\n\n') %}
    {%- set seen.texts = [] %}
    {%- if tools and loop.index == (seen.first_user if version == 13 else seen.last_user) %}
      {{- '[AVAILABLE_TOOLS]' + spaced(seen.tools | tojson) + '[/AVAILABLE_TOOLS]' }}
    {%- endif %}
    {{- ' [INST] ' + words + ' [/INST]' if version == 1 else '[INST]' + spaced(words) + '[/INST]' }}
  {%- elif message.role == 'assistant' %}
    {{- spaced(text(message) if version == 1 else text(message).rstrip(' ')) }}
    {{- calls(message.tool_calls) if message.tool_calls }}
    {{- eos_token }}
  {%- elif message.role == 'tool' %}
    {{- '[TOOL_RESULTS]' + result(message.tool_call_id, text(message)) + '[/TOOL_RESULTS]' }}
  {%- elif version >= 7 %}
    {{- '[SYSTEM_PROMPT]' + spaced(text(message)) + '[/SYSTEM_PROMPT]' }}
  {%- endif %}
{%- endfor %})";

// Each version's source contains only its own call syntax, because ToolStyleOf detects the style from the source.
constexpr std::string_view kCallsAsList = R"([TOOL_CALLS]{{ space }}[
  {%- for call in all %}
    {{- ', ' if not loop.first }}
    {{- {'name': call.function.name, 'arguments': call.function.arguments, 'id': call.id} | tojson }}
  {%- endfor %}])";
constexpr std::string_view kCallsWithIds = R"(
  {%- for call in all %}[TOOL_CALLS]{{ call.function.name }}[CALL_ID]{{ call.id }}[ARGS]
    {{- call.function.arguments | tojson }}
  {%- endfor %})";
constexpr std::string_view kCallsByName = R"(
  {%- for call in all %}[TOOL_CALLS]{{ call.function.name }}[ARGS]{{ call.function.arguments | tojson }}{% endfor %})";

constexpr std::string_view kResultAsJson =
    R"({{ space }}{"content": {{ as_json(words) }}, "call_id": {{ id | tojson }}})";
constexpr std::string_view kResultWithId = "{{ spaced(id) }}[TOOL_CONTENT]{{ spaced(words) }}";
constexpr std::string_view kResultAlone = "{{ words }}";

struct BuiltIn {
  std::string_view name;
  int version;
  std::string_view space;  // SentencePiece puts a space before each text, and Tekken does not.
  std::string_view calls, result;
};

// The first five names are those that llama.cpp's converter writes.
constexpr BuiltIn kBuiltIns[] = {{"mistral-v1", 1, " ", "", ""},
                                 {"mistral-v3", 3, " ", kCallsAsList, kResultAsJson},
                                 {"mistral-v3-tekken", 3, "", kCallsAsList, kResultAsJson},
                                 {"mistral-v7", 7, " ", kCallsAsList, kResultWithId},
                                 {"mistral-v7-tekken", 7, "", kCallsAsList, kResultWithId},
                                 {"mistral-v11-tekken", 11, "", kCallsWithIds, kResultWithId},
                                 {"mistral-v13-tekken", 13, "", kCallsByName, kResultAlone}};

// Reformats JSON text with Python's spacing. Any other text becomes a JSON string.
Value AsJson(jinja::Self /*self*/, jinja::Args args) {
  const auto [given] = args.Bind("text");
  const Text& text = given.text();
  if (!nlohmann::json::accept(text.view())) return ToJson(text, {});
  Text spaced;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text.view()[i];
    if (!in_string && jinja::IsSpace(c)) continue;
    spaced.AppendPart(text, i, i + (c == '\\' ? 2 : 1));
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == ',' || c == ':')) spaced.Append(" ");
  }
  return spaced;
}

}  // namespace

std::optional<std::string> BuiltInSource(std::string_view name) {
  const BuiltIn* const found = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  if (found == std::end(kBuiltIns)) return std::nullopt;
  return Cat("{% set version = ", found->version, " %}{% set space = '", found->space, "' %}{% macro calls(all) %}",
             found->calls, "{% endmacro %}{% macro result(id, words) %}", found->result, "{% endmacro %}", kTurns);
}

std::string BuiltInNames() {
  return absl::StrJoin(kBuiltIns, ", ", [](std::string* out, const BuiltIn& built_in) { *out += built_in.name; });
}

void AddBuiltInFunctions(Dict& variables) { Put(variables, "as_json", jinja::Function{.call = AsJson}); }

}  // namespace gemcut::chat
