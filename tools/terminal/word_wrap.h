// Breaks streamed text into a terminal's lines between words.
#pragma once

#include <string>
#include <string_view>

namespace gemcut {

// It holds a word back until that ends. Fenced code is left as it is, so that it can be copied.
class WordWrapper {
 public:
  // `text` is whole UTF-8 characters. Returns what can be shown now.
  std::string Add(std::string_view text, int width);
  // Returns the rest.
  std::string Flush(int width);

 private:
  std::string spaces_, word_;
  int column_ = 0, word_columns_ = 0;
  bool starts_line_ = true;  // Whether the word is the first since the text's own last line end.
  bool is_in_code_ = false;
};

}  // namespace gemcut
