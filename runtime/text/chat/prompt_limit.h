// Refuses a prompt that is too long for the context, without encoding all of it.
#pragma once

#include <cstdint>

#include "runtime/platform/options.h"
#include "runtime/platform/status.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

inline absl::Status CheckPromptFits(int64_t prompt_tokens, int64_t context_tokens) {
  if (prompt_tokens < context_tokens) return absl::OkStatus();
  return Invalid("the prompt has ", prompt_tokens, " tokens, which leaves no room to reply in a context of ",
                 context_tokens, "; shorten it, or raise ", OptionName(Option::kContextSize),
                 " if the model allows more");
}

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
