// What the readers of tokenizer.json and of the settings beside it share.
#pragma once

#include <nlohmann/json.hpp>

#include "frontend/tokenizer/description.h"

namespace gemcut::json_fields {

using Json = nlohmann::json;

// Returns null if the key is missing, or if `object` is not an object.
inline const Json& Field(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

// Returns "" if `value` is not a string.
inline std::string_view Text(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

inline bool Flag(const Json& object, const char* key, bool if_missing = false) {
  const Json& value = Field(object, key);
  return value.is_boolean() ? value.get<bool>() : if_missing;
}

// The token with this id, which the file at `path` gives. Grows the vocabulary to hold it.
inline absl::StatusOr<TokenDescription*> TokenAt(const Json& id, const std::filesystem::path& path,
                                                 TokenizerDescription& tokenizer) {
  if (!id.is_number_unsigned() || id.get<uint64_t>() >= kMaxTokens) {
    return Damaged(path, Cat("a token's id is not a whole number below the limit of ", kMaxTokens));
  }
  const auto index = id.get<size_t>();
  if (index >= tokenizer.tokens.size()) tokenizer.tokens.resize(index + 1);
  return &tokenizer.tokens[index];
}

// Makes `token` the added token that `entry` describes, as {"content": "<s>", "special": true, "lstrip": false, ...}.
inline void DescribeAddedToken(const Json& entry, Match match, TokenDescription& token) {
  if (const std::string_view content = Text(Field(entry, "content")); content != token.spelling) {
    token = {.spelling = std::string(content)};
  }
  if (token.kind != schema::TokenKind::Control) {
    token.kind = Flag(entry, "special") ? schema::TokenKind::Control : schema::TokenKind::Text;
  }
  token.match = match;
  if (Flag(entry, "lstrip")) token.rules |= schema::LiteralRule::EatsSpaceBefore;
  if (Flag(entry, "rstrip")) token.rules |= schema::LiteralRule::EatsSpaceAfter;
  if (Flag(entry, "single_word")) token.rules |= schema::LiteralRule::WholeWord;
}

}  // namespace gemcut::json_fields
