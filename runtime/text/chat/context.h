// How long a prompt may be.
#pragma once

#include <cstdint>

#include "runtime/platform/options.h"
#include "runtime/platform/status.h"

namespace gemcut {

inline absl::Status CheckPromptFits(int64_t prompt_tokens, int64_t context_tokens) {
  if (prompt_tokens < context_tokens) return absl::OkStatus();
  return Invalid("the prompt has ", prompt_tokens, " tokens, which leaves no room to reply in a context of ",
                 context_tokens, "; shorten it, or raise ", OptionName(Option::kContextSize),
                 " if the model allows more");
}

}  // namespace gemcut
