// WordPiece, as BERT uses it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/artifact/vocabulary.h"

namespace gemcut {

// Splits normalized text at spaces and around punctuation, and spells each word with the longest pieces that fit.
void EncodeWordPieces(const Vocabulary& vocabulary, std::string_view text, std::vector<int32_t>& ids);

}  // namespace gemcut
