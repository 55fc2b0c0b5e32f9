// The prompt on which `verify`, `diff` and `inspect` run a model.
#pragma once

#include "runtime/platform/file.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

inline constexpr int64_t kSampleTokens = 16;

// The ids that the flags give. Without any, it is `count` tokens of a sentence that repeats or, if `tokenizer` is
// empty, of ids from all over the vocabulary.
absl::StatusOr<std::vector<int32_t>> PromptIds(const PromptFlags& flags, const ModelOptions& model, Bytes tokenizer,
                                               int64_t vocab_size, int64_t count);

}  // namespace gemcut::cli
