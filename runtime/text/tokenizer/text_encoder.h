// The steps from text to ids: cut out literals, normalize, split into words, and merge.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/artifact/vocabulary.h"
#include "runtime/text/tokenizer/pattern.h"

namespace gemcut {

struct TextRange {
  size_t begin, end;
};

// `trusted` says where control tokens may be spelled: ranges that ascend and do not touch.
absl::StatusOr<std::vector<int32_t>> EncodeText(const Vocabulary& vocabulary, std::span<const Pattern> patterns,
                                                std::string_view text, std::span<const TextRange> trusted);

}  // namespace gemcut
