#include "tools/terminal/word_wrap.h"

#include <utf8proc.h>

#include <utility>

#include "runtime/platform/unicode.h"

namespace gemcut {

std::string WordWrapper::Flush(int width) {
  constexpr int kTabColumns = 8;
  if (word_.empty()) return "";
  if (std::exchange(starts_line_, false) && word_.starts_with("```")) is_in_code_ = !is_in_code_;
  int start = column_;
  for (const char space : spaces_) start += space == '\t' ? kTabColumns - start % kTabColumns : 1;
  if (!is_in_code_ && column_ > 0 && start + word_columns_ > width) {
    spaces_ = "\n";
    start = 0;
  }
  column_ = start + std::exchange(word_columns_, 0);
  return std::exchange(spaces_, {}) + std::exchange(word_, {});
}

std::string WordWrapper::Add(std::string_view text, int width) {
  std::string shown;
  while (!text.empty()) {
    const unicode::Character character = unicode::First(text);
    const std::string_view bytes = text.substr(0, character.bytes);
    text.remove_prefix(character.bytes);
    if (bytes == "\n") {
      shown += Flush(width);
      shown += std::exchange(spaces_, {}) + "\n";
      column_ = 0;
      starts_line_ = true;
    } else if (bytes == " " || bytes == "\t") {
      shown += Flush(width);
      spaces_ += bytes;
    } else {
      // Chinese and Japanese have no spaces, and may break before any wide character.
      const int columns = utf8proc_charwidth(static_cast<utf8proc_int32_t>(character.code));
      const bool may_break = columns == 2 && unicode::IsLetter(character.code);
      if (may_break || word_columns_ + columns > width) shown += Flush(width);
      word_ += bytes;
      word_columns_ += columns;
    }
  }
  return shown;
}

}  // namespace gemcut
