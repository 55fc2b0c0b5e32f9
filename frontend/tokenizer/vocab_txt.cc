// BERT's vocab.txt: a WordPiece token on each line. Its options are in tokenizer_config.json.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "frontend/tokenizer/description.h"

namespace gemcut {

absl::StatusOr<TokenizerDescription> ReadVocabTxt(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(std::string text, ReadTokenizerText(path, kMaxTokenizerFileBytes));
  RETURN_IF_ERROR(CheckNotPlaceholder(path, AsBytes(text)));
  if (text.ends_with('\n')) text.pop_back();
  RETURN_IF_ERROR(CheckTokenizerLimit(path, "tokens", std::ranges::count(text, '\n') + 1, kMaxTokens));

  TokenizerDescription tokenizer{.path = path, .alphabet = schema::Alphabet::WordPieces};
  tokenizer.merges.emplace();
  tokenizer.bert_normalizer.emplace();
  tokenizer.add_bos = tokenizer.add_eos = true;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string spelling(absl::StripTrailingAsciiWhitespace(line));
    tokenizer.tokens.push_back({.spelling = spelling, .kind = schema::TokenKind::Text, .mergeable = true});
  }
  return tokenizer;
}

}  // namespace gemcut
