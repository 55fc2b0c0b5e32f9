#include "runtime/sampling/stored_sampling.h"

#include "runtime/artifact/defaults.h"

namespace gemcut {

CompletionOptions StoredCompletionOptions(const schema::Manifest& manifest, const Tokenizer& tokenizer) {
  CompletionOptions options = DefaultCompletionOptions(*manifest.generation(), tokenizer);
  OverrideSampling(DefaultsOf(manifest), options);
  return options;
}

}  // namespace gemcut
