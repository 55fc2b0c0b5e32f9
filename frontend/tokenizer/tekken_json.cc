// Mistral's tekken.json: special tokens, then byte strings whose rank orders the merges.
#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "frontend/checkpoint/json_file.h"
#include "frontend/tokenizer/description.h"
#include "frontend/tokenizer/json_fields.h"
#include "frontend/tokenizer/patterns.h"

namespace gemcut {
namespace {

using json_fields::Field;
using json_fields::Json;
using json_fields::Text;

// The special tokens of a file that lists none, which only versions up to 7 may do.
constexpr auto kEarlySpecialTokens = std::to_array<std::string_view>({"<unk>",
                                                                      "<s>",
                                                                      "</s>",
                                                                      "[INST]",
                                                                      "[/INST]",
                                                                      "[AVAILABLE_TOOLS]",
                                                                      "[/AVAILABLE_TOOLS]",
                                                                      "[TOOL_RESULTS]",
                                                                      "[/TOOL_RESULTS]",
                                                                      "[TOOL_CALLS]",
                                                                      "[IMG]",
                                                                      "<pad>",
                                                                      "[IMG_BREAK]",
                                                                      "[IMG_END]",
                                                                      "[PREFIX]",
                                                                      "[MIDDLE]",
                                                                      "[SUFFIX]",
                                                                      "[SYSTEM_PROMPT]",
                                                                      "[/SYSTEM_PROMPT]",
                                                                      "[TOOL_CONTENT]"});

// Mistral writes its chats in code, so the folder may have no template. Versions after 13 put settings in the prompt,
// and need the checkpoint's own.
void NameChatTemplate(std::string_view version, TokenizerDescription& tokenizer) {
  if (version == "v3" || version == "v7" || version == "v11" || version == "v13") {
    tokenizer.chat_templates["default"] = Cat("mistral-", version, "-tekken");
  }
}

absl::Status ReadSpecialTokens(const Json& root, size_t count, TokenizerDescription& tokenizer) {
  const Json& listed = Field(root, "special_tokens");
  const std::string_view version = Text(Field(Field(root, "config"), "version"));
  std::vector<std::string_view> names;
  if (listed.is_array()) {
    for (const Json& entry : listed) {
      if (Field(entry, "rank") != names.size() || Text(Field(entry, "token_str")).empty()) {
        return Damaged(tokenizer.path, Cat("special token ", names.size(), " lacks its rank or its text"));
      }
      names.push_back(Text(Field(entry, "token_str")));
    }
  } else if (version == "v3" || version == "v7") {
    names.assign(kEarlySpecialTokens.begin(), kEarlySpecialTokens.end());
  } else {
    return Damaged(tokenizer.path, Cat("it is of version ", Quoted(version), " and lacks special_tokens"));
  }
  if (names.size() > count)
    return Damaged(tokenizer.path, Cat("it has more than the ", count, " special tokens it states"));
  for (size_t id = 0; id < count; ++id) {
    const std::string name = id < names.size() ? std::string(names[id]) : Cat("<SPECIAL_", id, ">");
    tokenizer.tokens.push_back({.spelling = name, .kind = schema::TokenKind::Control});
  }
  return absl::OkStatus();
}

// Reads the first `count` entries, because the file lists more tokens than the model has.
absl::Status ReadRankedTokens(const Json& entries, size_t count, TokenizerDescription& tokenizer) {
  if (!entries.is_array() || entries.size() < count) {
    return Damaged(tokenizer.path, Cat("its vocab has fewer than the ", count, " tokens that it states"));
  }
  std::string bytes;
  for (size_t rank = 0; rank < count; ++rank) {
    const std::string encoded(Text(Field(entries[rank], "token_bytes")));
    if (Field(entries[rank], "rank") != rank || !absl::Base64Unescape(encoded, &bytes) || bytes.empty()) {
      return Damaged(tokenizer.path, Cat("token ", rank, " lacks its rank or its bytes in base 64"));
    }
    tokenizer.tokens.push_back({.spelling = SpellBytes(bytes),
                                .score = -static_cast<float>(rank),
                                .kind = schema::TokenKind::Text,
                                .mergeable = true});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TokenizerDescription> ReadTekkenJson(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const Json root, ReadJsonFile(path, kMaxTokenizerFileBytes));
  const Json& config = Field(root, "config");
  const Json& all = Field(config, "default_vocab_size");
  const Json& special = Field(config, "default_num_special_tokens");
  if (!all.is_number_unsigned() || !special.is_number_unsigned() || special > all) {
    return Damaged(path, "its config lacks a usable default_vocab_size or default_num_special_tokens");
  }
  RETURN_IF_ERROR(CheckTokenizerLimit(path, "tokens", all.get<size_t>(), kMaxTokens));
  const std::string_view pattern = Text(Field(config, "pattern"));
  const auto* const known = std::ranges::find(patterns::kAll, pattern);
  if (known == patterns::kAll.end()) return UnsupportedTokenizer(path, Cat("the pattern ", Quoted(pattern)));

  TokenizerDescription tokenizer{
      .path = path, .alphabet = schema::Alphabet::Bytes, .patterns = {*known}, .whole_words = true, .add_bos = true};
  RETURN_IF_ERROR(ReadSpecialTokens(root, special.get<size_t>(), tokenizer));
  RETURN_IF_ERROR(ReadRankedTokens(Field(root, "vocab"), all.get<size_t>() - special.get<size_t>(), tokenizer));
  NameChatTemplate(Text(Field(config, "version")), tokenizer);
  return tokenizer;
}

}  // namespace gemcut
