// Writes logprobs as OpenAI's two routes give them. The text takes about ten times their memory.
#pragma once

#include "runtime/sampling/logprobs.h"
#include "runtime/service/lazy_text.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut::service {

// The most tokens whose logprobs are turned into text at once.
inline constexpr size_t kLogprobsAtOnce = 64;

// Writes the list that is `logprobs.content` in a chat.
void AddChatLogprobs(LazyText& out, const Tokenizer& tokenizer, std::vector<Logprobs> tokens);

// `characters` counts the characters of the reply's tokens so far, and must outlive the text.
void AddTextLogprobs(LazyText& out, const Tokenizer& tokenizer, std::vector<Logprobs> tokens, size_t& characters);

}  // namespace gemcut::service
