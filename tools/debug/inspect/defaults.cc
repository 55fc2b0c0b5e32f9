#include "tools/debug/inspect/defaults.h"

#include "absl/strings/str_join.h"
#include "runtime/platform/status.h"

namespace gemcut::inspect {
namespace {

// Calls visit(field, flag, value) for each number that is stored. The fields are named as in a request to the server.
template <typename Visit>
void ForEachStoredNumber(const schema::DefaultsT& defaults, Visit visit) {
  const auto add = [&](const char* field, const char* flag, const auto& value) {
    if (value) visit(field, flag, *value);
  };
  add("temperature", "--temp", defaults.temperature);
  add("top_k", "--top-k", defaults.top_k);
  add("top_p", "--top-p", defaults.top_p);
  add("min_p", "--min-p", defaults.min_p);
  add("repeat_penalty", "--repeat-penalty", defaults.repeat_penalty);
  add("repeat_last_n", "--repeat-last-n", defaults.repeat_window);
  add("presence_penalty", "--presence-penalty", defaults.presence_penalty);
  add("frequency_penalty", "--frequency-penalty", defaults.frequency_penalty);
  add("max_tokens", "--max-tokens", defaults.max_tokens);
}

}  // namespace

nlohmann::json DescribeDefaults(const schema::DefaultsT& defaults) {
  nlohmann::json described = nlohmann::json::object();
  if (!defaults.system_prompt.empty()) described["system"] = defaults.system_prompt;
  if (!defaults.chat_template.empty()) described["chat_template"] = defaults.chat_template;
  if (!defaults.stop_strings.empty()) described["stop"] = defaults.stop_strings;
  ForEachStoredNumber(defaults, [&](const char* field, const char* /*flag*/, auto value) { described[field] = value; });
  return described;
}

std::string InQuotes(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

std::string SamplingFlagsOf(const schema::DefaultsT& defaults) {
  std::vector<std::string> flags;
  ForEachStoredNumber(
      defaults, [&](const char* /*field*/, const char* flag, auto value) { flags.push_back(Cat(flag, " ", value)); });
  for (const std::string& stop : defaults.stop_strings) flags.push_back(Cat("--stop ", InQuotes(stop)));
  return absl::StrJoin(flags, " ");
}

}  // namespace gemcut::inspect
