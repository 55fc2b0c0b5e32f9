// Parses a command line with CLI11, and gives each option its text as it was typed.
#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace gemcut {

// CLI11 reads some words as notation of its own, and which ones depends on its version: "[a,b]" is a list, "[[aa]]" is
// an escaped "[a]", and "++" ends a verb. Such a word is parsed with a NUL after it, which no real argument can hold.
inline std::string WithGuard(std::string word) {
  if (word.ends_with(']') || word == "++") word.push_back('\0');
  return word;
}

// Options do this themselves. It is for the words that CLI::App::remaining gives.
inline std::string WithoutGuard(std::string word) {
  if (word.ends_with('\0')) word.pop_back();
  return word;
}

inline void TakeWordsAsTyped(CLI::App& app) {
  app.allow_windows_style_options(false);  // There, a word that starts with a slash would be a flag.
  // The transform that is added last runs first.
  for (CLI::Option* option : app.get_options([](const CLI::Option*) { return true; })) option->transform(WithoutGuard);
  for (CLI::App* inner : app.get_subcommands([](const CLI::App*) { return true; })) TakeWordsAsTyped(*inner);
}

// `words` starts with the program's name. Throws as CLI::App::parse does.
inline void ParseVerbatim(CLI::App& app, std::span<const char* const> words) {
  TakeWordsAsTyped(app);
  std::vector<std::string> backwards;
  for (size_t i = words.size(); i > 1; --i) backwards.push_back(WithGuard(words[i - 1]));
  app.parse(backwards);
}

}  // namespace gemcut
