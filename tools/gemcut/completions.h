// Answers the shells' completion scripts, so that they need no list of flags.
#pragma once

#include <CLI/CLI.hpp>

#include "runtime/platform/status.h"

namespace gemcut::cli {

inline constexpr std::string_view kCompleteWord = "--complete";

// Returns the completions of the last of `words`, one on each line, or none if it should be a file.
inline std::string CompletionsOf(const CLI::App& app, const std::vector<std::string>& words) {
  if (words.empty()) return "";
  const CLI::App* verb = &app;
  for (const std::string& word : std::span(words).first(words.size() - 1)) {
    const auto named = verb->get_subcommands([&](const CLI::App* inner) { return inner->get_name() == word; });
    if (!named.empty()) verb = named.front();
  }
  std::vector<std::string> all;
  const bool follows_flag = words.size() > 1 && words.end()[-2].starts_with('-');
  const CLI::Option* flag = follows_flag ? verb->get_option_no_throw(words.end()[-2]) : nullptr;
  if (flag != nullptr && flag->get_items_expected_min() > 0) {
    const std::string type = flag->get_type_name();  // "TEXT:{on,off}" if it has a list of values.
    const size_t first = type.find('{') + 1;
    if (first != 0) all = CLI::detail::split(type.substr(first, type.find('}') - first), ',');
  } else if (words.back().starts_with('-')) {
    for (const CLI::Option* option : verb->get_options()) {
      if (!option->get_group().empty() && !option->get_lnames().empty()) all.push_back("--" + option->get_lnames()[0]);
    }
  } else {
    for (const CLI::App* inner : verb->get_subcommands({})) all.push_back(inner->get_name());
  }
  std::string lines;
  for (const std::string& one : all) lines += one.starts_with(words.back()) ? one + "\n" : "";
  return lines;
}

}  // namespace gemcut::cli
