// Refuses a prompt that is too long for the context, without encoding all of it.
#pragma once

#include <cstdint>

#include "runtime/kv/token_prompt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/status.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

// `unseen` names the parts of the prompt that its writer may not have counted.
inline absl::Status CheckPromptFits(int64_t prompt_tokens, int64_t context_tokens, std::string_view unseen = "") {
  if (prompt_tokens < context_tokens) return absl::OkStatus();
  return Invalid("the prompt has ", prompt_tokens, " tokens", unseen,
                 ", which leaves no room to reply in a context of ", context_tokens, "; shorten it, or raise ",
                 OptionName(Option::kContextSize), " if the model allows more");
}

// The most tokens of a prompt that are worth encoding.
inline size_t CountedTokens(int64_t context_tokens) { return context_tokens + kCountedExcess; }

inline absl::Status PromptFarTooLong(int64_t context_tokens, std::string_view unseen = "") {
  return Invalid("the prompt has far more tokens", unseen, " than the context of ", context_tokens,
                 "; shorten it, or raise ", OptionName(Option::kContextSize), " if the model allows more");
}

// Checks a prompt whose encoding stopped at CountedTokens. `adds_system` says that it has a system message that its
// writer may not know of.
inline absl::Status CheckCountedPromptFits(const TokenPrompt& prompt, int64_t context_tokens,
                                           bool adds_system = false) {
  std::string unseen = adds_system ? " with its system message" : "";
  if (!prompt.media.empty()) unseen += adds_system ? ", images and audio" : " with its images and audio";
  if (prompt.tokens.size() >= CountedTokens(context_tokens)) return PromptFarTooLong(context_tokens, unseen);
  return CheckPromptFits(std::ssize(prompt.tokens), context_tokens, unseen);
}

}  // namespace gemcut
