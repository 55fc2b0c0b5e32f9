#include "runtime/text/tokenizer/text_encoder.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "runtime/artifact/bert_normalizer.h"
#include "runtime/platform/unicode.h"
#include "runtime/text/tokenizer/merger.h"

namespace gemcut {
namespace {

using schema::LiteralRule;

// BERT counts ASCII's symbols, such as $ and +, as punctuation too.
bool StandsAlone(char32_t code) { return code < 0x80 ? absl::ascii_ispunct(code) : unicode::IsPunctuation(code); }

// Returns false if no pieces cover `word`. `word` starts with a space, as word-initial pieces do.
bool Spell(const Vocabulary& vocabulary, std::string_view word, std::vector<int32_t>& ids) {
  while (!word.empty()) {
    size_t bytes = 1;
    while (bytes < word.size() && vocabulary.MayJoin(word[bytes - 1], word[bytes])) ++bytes;
    while (bytes > 0 && vocabulary.Find(word.substr(0, bytes)) == kNoToken) --bytes;
    if (bytes == 0) return false;
    ids.push_back(vocabulary.Find(word.substr(0, bytes)));
    word.remove_prefix(bytes);
  }
  return true;
}

void EncodeWord(const Vocabulary& vocabulary, std::string_view word, size_t characters, std::vector<int32_t>& ids) {
  const size_t before = ids.size();
  if (characters <= vocabulary.stored().max_word_characters() && Spell(vocabulary, Cat(" ", word), ids)) return;
  ids.resize(before);
  if (vocabulary.stored().unknown() != kNoToken) ids.push_back(vocabulary.stored().unknown());
}

// WordPiece: splits normalized text at spaces and around punctuation, and spells each word with the longest pieces
// that fit.
void EncodeWordPieces(const Vocabulary& vocabulary, std::string_view text, std::vector<int32_t>& ids) {
  while (!text.empty()) {
    const unicode::Character first = unicode::First(text);
    size_t bytes = first.bytes;
    if (!unicode::IsSpace(first.code)) {
      size_t characters = 1;
      for (; bytes < text.size() && !StandsAlone(first.code); ++characters) {
        const unicode::Character next = unicode::First(text.substr(bytes));
        if (unicode::IsSpace(next.code) || StandsAlone(next.code)) break;
        bytes += next.bytes;
      }
      EncodeWord(vocabulary, text.substr(0, bytes), characters, ids);
    }
    text.remove_prefix(bytes);
  }
}

bool TouchesWord(std::string_view before, std::string_view after) {
  return (!before.empty() && unicode::IsWordCharacter(unicode::Last(before).code)) ||
         (!after.empty() && unicode::IsWordCharacter(unicode::First(after).code));
}

bool Eats(const Vocabulary::Literal& literal, char32_t code) {
  return unicode::IsSpace(code) && !(code == ' ' && literal.Has(LiteralRule::SparesSpaceMarks));
}

std::string_view WithoutTrailingSpace(std::string_view text, const Vocabulary::Literal& literal) {
  while (!text.empty() && Eats(literal, unicode::Last(text).code)) text.remove_suffix(unicode::Last(text).bytes);
  return text;
}

size_t SkipSpace(std::string_view text, size_t at, const Vocabulary::Literal& literal) {
  while (at < text.size()) {
    const unicode::Character character = unicode::First(text.substr(at));
    if (!Eats(literal, character.code)) break;
    at += character.bytes;
  }
  return at;
}

class TextEncoder {
 public:
  TextEncoder(const Vocabulary& vocabulary, std::span<const Pattern> patterns)
      : vocabulary_(vocabulary), stored_(vocabulary.stored()), patterns_(patterns), merger_(vocabulary) {}

  absl::StatusOr<std::vector<int32_t>> Run(std::string_view text, std::span<const TextRange> trusted) && {
    RETURN_IF_ERROR(CutLiterals(vocabulary_.raw_literals(), text, trusted, [&](std::string_view stretch) {
      const std::string normalized = Normalize(stretch, /*starts_text=*/stretch.data() == text.data());
      return CutLiterals(vocabulary_.normalized_literals(), normalized, {},
                         [&](std::string_view part) { return EncodePlainText(part); });
    }));
    return std::move(ids_);
  }

 private:
  bool IsWordPiece() const { return stored_.alphabet() == schema::Alphabet::WordPieces; }

  // Emits the literals in `text`, and passes what lies between them, if anything, to `encode`.
  absl::Status CutLiterals(Vocabulary::Trie trie, std::string_view text, std::span<const TextRange> trusted,
                           absl::FunctionRef<absl::Status(std::string_view)> encode) {
    size_t done = 0, eaten = 0;
    for (size_t at = 0; at < text.size() && trie.size() > 1;) {
      while (!trusted.empty() && trusted.front().end <= at) trusted = trusted.subspan(1);
      const size_t trusted_bytes = !trusted.empty() && trusted.front().begin <= at ? trusted.front().end - at : 0;
      const Vocabulary::Literal literal = vocabulary_.LongestLiteral(trie, text.substr(at), trusted_bytes);
      const size_t end = at + literal.bytes;
      const bool holds_space = literal.Has(LiteralRule::HoldsPrefix) && at > done && text[at - 1] == ' ';
      const size_t begin = holds_space ? at - 1 : at;
      at = std::max(end, at + 1);
      if (literal.token == kNoToken ||
          (literal.Has(LiteralRule::WholeWord) && TouchesWord(text.substr(0, begin), text.substr(end)))) {
        continue;
      }
      std::string_view before = text.substr(done, std::max(begin, done) - done);
      if (literal.Has(LiteralRule::EatsSpaceBefore)) before = WithoutTrailingSpace(before, literal);
      if (!before.empty() || holds_space) RETURN_IF_ERROR(encode(before));
      ids_.push_back(literal.token);
      prefix_is_held_ = literal.Has(LiteralRule::HoldsPrefix);
      done = end;
      // As in the tokenizers library, a literal such as Gemma's line feed still matches inside stripped white space.
      if (literal.Has(LiteralRule::EatsSpaceAfter)) done = eaten = SkipSpace(text, std::max(end, eaten), literal);
    }
    return done < text.size() ? encode(text.substr(done)) : absl::OkStatus();
  }

  std::string Normalize(std::string_view stretch, bool starts_text) const {
    if (IsWordPiece()) return NormalizeForBert(stretch, stored_.bert_steps());
    std::string text = stored_.nfc() ? unicode::ToNfc(stretch) : std::string(stretch);
    if (stored_.alphabet() == schema::Alphabet::Characters) text = unicode::SpaceMarksToSpaces(text);
    const bool wants_prefix = stored_.dummy_prefix() == schema::DummyPrefix::EachStretch ||
                              (stored_.dummy_prefix() == schema::DummyPrefix::AtStart && starts_text);
    const bool space_serves =
        stored_.space_serves_as_prefix() || (stored_.later_space_serves_as_prefix() && !starts_text);
    if (wants_prefix && !prefix_is_held_ && !(space_serves && text.starts_with(' '))) text.insert(0, 1, ' ');
    return text;
  }

  // Patterns may see only UTF-8, so any other byte is a word by itself.
  absl::Status EncodePlainText(std::string_view text) {
    if (patterns_.empty()) return EncodeWords(text, {});
    while (!text.empty()) {
      const size_t valid = unicode::ValidPrefix(text);
      RETURN_IF_ERROR(valid > 0 ? EncodeWords(text.substr(0, valid), patterns_) : EncodeWords(text.substr(0, 1), {}));
      text.remove_prefix(std::max<size_t>(valid, 1));
    }
    return absl::OkStatus();
  }

  absl::Status EncodeWords(std::string_view text, std::span<const Pattern> patterns) {
    if (!patterns.empty()) {
      return patterns.front().Split(text, [&](auto word) { return EncodeWords(word, patterns.subspan(1)); });
    }
    if (IsWordPiece()) {
      EncodeWordPieces(vocabulary_, text, ids_);
    } else {
      merger_.Encode(text, ids_);
    }
    return absl::OkStatus();
  }

  const Vocabulary& vocabulary_;
  const schema::Tokenizer& stored_;
  std::span<const Pattern> patterns_;
  Merger merger_;
  std::vector<int32_t> ids_;
  bool prefix_is_held_ = false;  // The last literal already includes the prefix.
};

}  // namespace

absl::StatusOr<std::vector<int32_t>> EncodeText(const Vocabulary& vocabulary, std::span<const Pattern> patterns,
                                                std::string_view text, std::span<const TextRange> trusted) {
  return TextEncoder(vocabulary, patterns).Run(text, trusted);
}

}  // namespace gemcut
