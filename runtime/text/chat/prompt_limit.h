// Refuses a prompt that is too long without reading all of it.
#pragma once

#include "runtime/platform/options.h"
#include "runtime/text/chat/context.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

// The most tokens of a prompt that are worth encoding.
inline size_t CountedTokens(int64_t context_tokens) { return context_tokens + kCountedExcess; }

inline absl::Status PromptFarTooLong(int64_t context_tokens) {
  return Invalid("the prompt has far more tokens than the context of ", context_tokens, "; shorten it, or raise ",
                 OptionName(Option::kContextSize), " if the model allows more");
}

// Checks ids whose encoding stopped at CountedTokens.
inline absl::Status CheckCountedPromptFits(std::span<const int32_t> ids, int64_t context_tokens) {
  return ids.size() < CountedTokens(context_tokens) ? CheckPromptFits(std::ssize(ids), context_tokens)
                                                    : PromptFarTooLong(context_tokens);
}

}  // namespace gemcut
