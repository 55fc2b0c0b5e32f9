// What a reranker reads: a query and a document as one text.
#pragma once

#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

// [CLS] query [SEP] document [SEP], from what EncodeEnclosed gives for each. Past `limit` tokens, it cuts the longer of
// the two first, as transformers does.
absl::StatusOr<EnclosedText> JoinPair(const EnclosedText& query, const EnclosedText& document, size_t limit);

}  // namespace gemcut
