// BERT's normalizer. The compiler applies it to added tokens, and the runtime to text.
#pragma once

#include <string>
#include <string_view>

#include "runtime/artifact/tokenizer_generated.h"

namespace gemcut {

// A byte that is not UTF-8 counts as U+FFFD.
std::string NormalizeForBert(std::string_view text, schema::BertStep steps);

}  // namespace gemcut
