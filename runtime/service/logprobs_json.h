// Writes logprobs as OpenAI's two routes give them. That text is about ten times their own size.
#pragma once

#include "runtime/sampling/logprobs.h"
#include "runtime/service/lazy_text.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut::service {

// The tokens whose text is written at once.
inline constexpr size_t kLogprobsAtOnce = 64;

void AddChatLogprobs(LazyText& out, const Tokenizer& tokenizer, std::vector<Logprobs> tokens);

// `characters` counts those of the reply's tokens so far, and must outlive the text.
void AddTextLogprobs(LazyText& out, const Tokenizer& tokenizer, std::vector<Logprobs> tokens, size_t& characters);

}  // namespace gemcut::service
