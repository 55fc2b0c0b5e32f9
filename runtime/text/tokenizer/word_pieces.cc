#include "runtime/text/tokenizer/word_pieces.h"

#include <string>

#include "absl/strings/ascii.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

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

}  // namespace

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

}  // namespace gemcut
