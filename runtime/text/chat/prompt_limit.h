// Refuses a prompt that is too long for the context, without encoding all of it.
#pragma once

#include <cstdint>

#include "runtime/platform/options.h"
#include "runtime/platform/status.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

// `adds_system` says that the prompt has a system message that its writer may not know of.
inline absl::Status CheckPromptFits(int64_t prompt_tokens, int64_t context_tokens, bool adds_system = false) {
  if (prompt_tokens < context_tokens) return absl::OkStatus();
  return Invalid("the prompt has ", prompt_tokens, " tokens", adds_system ? " with its system message" : "",
                 ", which leaves no room to reply in a context of ", context_tokens, "; shorten it, or raise ",
                 OptionName(Option::kContextSize), " if the model allows more");
}

// The most tokens of a prompt that are worth encoding.
inline size_t CountedTokens(int64_t context_tokens) { return context_tokens + kCountedExcess; }

inline absl::Status PromptFarTooLong(int64_t context_tokens) {
  return Invalid("the prompt has far more tokens than the context of ", context_tokens, "; shorten it, or raise ",
                 OptionName(Option::kContextSize), " if the model allows more");
}

// Checks ids whose encoding stopped at CountedTokens.
inline absl::Status CheckCountedPromptFits(std::span<const int32_t> ids, int64_t context_tokens,
                                           bool adds_system = false) {
  return ids.size() < CountedTokens(context_tokens) ? CheckPromptFits(std::ssize(ids), context_tokens, adds_system)
                                                    : PromptFarTooLong(context_tokens);
}

}  // namespace gemcut
