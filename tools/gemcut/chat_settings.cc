#include "tools/gemcut/chat_settings.h"

#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace gemcut::cli {
namespace {

struct Setting {
  std::string_view name, other_name;
  std::variant<float*, int32_t*, int64_t*, uint64_t*> value;
};

std::vector<Setting> SettingsIn(CompletionOptions& options) {
  auto& sampling = options.sampling;
  return {{"temperature", "temp", &sampling.temperature},
          {"top-k", "", &sampling.top_k},
          {"top-p", "", &sampling.top_p},
          {"min-p", "", &sampling.min_p},
          {"repeat-penalty", "repetition-penalty", &sampling.repeat_penalty},
          {"repeat-last-n", "", &sampling.repeat_window},
          {"presence-penalty", "", &sampling.presence_penalty},
          {"frequency-penalty", "", &sampling.frequency_penalty},
          {"max-tokens", "num-predict", &options.max_tokens},
          {"seed", "", &sampling.seed}};
}

bool ParseInto(const std::string& text, float* value) { return absl::SimpleAtof(text, value); }
bool ParseInto(const std::string& text, auto* value) { return absl::SimpleAtoi(text, value); }

}  // namespace

std::string DescribeSettings(const CompletionOptions& options) {
  CompletionOptions shown = options;
  if (shown.max_tokens == kUnlimited) shown.max_tokens = -1;
  std::string text;
  for (const Setting& setting : SettingsIn(shown)) {
    text += absl::StrFormat("%-18s %s\n", Cat(setting.name),
                            std::visit([](auto* value) { return Cat(*value); }, setting.value));
  }
  return text;
}

absl::StatusOr<CompletionOptions> WithSetting(CompletionOptions options, const std::string& words) {
  std::vector<std::string> parts = absl::StrSplit(words, absl::ByAnyChar(" \t="), absl::SkipEmpty());
  if (parts.size() > 1 && parts.front() == "parameter") parts.erase(parts.begin());  // As Ollama has it.
  if (parts.size() != 2) return Invalid("/set takes a name and a value; write it as /set temperature 0.7");
  const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(parts[0]), {{"--", ""}, {"_", "-"}});
  for (const Setting& setting : SettingsIn(options)) {
    if (name.empty() || (name != setting.name && name != setting.other_name)) continue;
    if (!std::visit([&](auto* value) { return ParseInto(parts[1], value); }, setting.value)) {
      return Invalid(setting.name, " cannot be ", parts[1], "; give ",
                     setting.value.index() == 0 ? "a number, such as 0.7" : "a whole number");
    }
    if (options.max_tokens == -1) options.max_tokens = kUnlimited;
    if (options.max_tokens < 1)
      return Invalid("max-tokens cannot be ", parts[1], "; give 1 or more, or -1 for no limit");
    RETURN_IF_ERROR(CheckSampling(options.sampling));
    return options;
  }
  return Invalid("there is no setting ", parts[0], "; /set alone lists them");
}

}  // namespace gemcut::cli
