// The sampling settings that `gemcut compile` can store in an artifact.
#pragma once

#include "runtime/sampling/completion.h"

namespace gemcut {

// Replaces each option that `given` sets. Stored defaults and the command line's flags have the same fields.
template <typename Settings>
void OverrideSampling(const Settings& given, CompletionOptions& options) {
  const auto apply = [](const auto& value, auto& setting) { setting = value.value_or(setting); };
  apply(given.temperature, options.sampling.temperature);
  apply(given.top_k, options.sampling.top_k);
  apply(given.top_p, options.sampling.top_p);
  apply(given.min_p, options.sampling.min_p);
  apply(given.repeat_penalty, options.sampling.repeat_penalty);
  apply(given.repeat_window, options.sampling.repeat_window);
  apply(given.presence_penalty, options.sampling.presence_penalty);
  apply(given.frequency_penalty, options.sampling.frequency_penalty);
  apply(given.max_tokens, options.max_tokens);
  if (!given.stop_strings.empty()) options.stop_strings = given.stop_strings;
}

// Gives the checkpoint's settings, with those that the artifact stores in their place.
CompletionOptions StoredCompletionOptions(const schema::Manifest& manifest, const Tokenizer& tokenizer);

}  // namespace gemcut
