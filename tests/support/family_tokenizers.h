// Small vocabularies with each family's markers.
#pragma once

#include "tests/frontend/tokenizer/load.h"

namespace gemcut {

inline const Tokenizer& Gemma4() {
  static const LoadedTokenizer kLoaded(TokenizerFixture("gemma4/vocabulary.gguf"));
  return *kLoaded;
}

inline const Tokenizer& Qwen() {
  static const LoadedTokenizer kLoaded(TokenizerFixture("byte_level"));
  return *kLoaded;
}

inline const Tokenizer& Mistral() {
  static const LoadedTokenizer kLoaded = [] {
    const ScratchFolder folder;
    folder.Write("tekken.json", Contents(TokenizerFixture("tekken/tekken.json")));
    folder.Write("added_tokens.json", R"({"[THINK]": 34, "[/THINK]": 35})");
    return LoadedTokenizer(folder.path());
  }();
  return *kLoaded;
}

inline Ids Encode(const Tokenizer& tokenizer, std::string_view text) { return Must(tokenizer.Encode(text, kSpecial)); }

inline std::string Spell(const Tokenizer& tokenizer, const Ids& ids) {
  std::string text;
  for (const int32_t id : ids) text += tokenizer.TokenText(id);
  return text;
}

}  // namespace gemcut
