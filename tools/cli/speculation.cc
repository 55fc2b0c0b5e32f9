#include "tools/cli/speculation.h"

#include <algorithm>

#include "runtime/engine/lookup_drafter.h"
#include "runtime/engine/model_drafter.h"
#include "tools/cli/model_source.h"

namespace gemcut::cli {
namespace {

// Sizes of one family differ in a few added or padding tokens, which costs only the odd guess.
bool AreAlike(const Tokenizer& a, const Tokenizer& b) {
  const int32_t size = std::max(a.size(), b.size());
  int32_t different = 0;
  for (int32_t id = 0; id < size; ++id) different += a.TokenText(id) != b.TokenText(id) ? 1 : 0;
  return different <= size / 20;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Speculator>> OpenSpeculator(const RunOptions& options, const Tokenizer& tokenizer,
                                                           std::shared_ptr<ThreadPool> pool) {
  if (options.no_speculation) return nullptr;
  if (options.draft.empty()) return std::make_unique<Speculator>(std::make_unique<LookupDrafter>());

  const ModelOptions draft = {.name = options.draft};
  ASSIGN_OR_RETURN(const auto artifact, OpenGenerator(draft));
  ASSIGN_OR_RETURN(const Tokenizer its_tokenizer, OpenTokenizer(TokenizerBytes(*artifact), draft));
  if (!AreAlike(tokenizer, its_tokenizer)) {
    return Invalid(draft.name, " has another vocabulary than ", options.model.name,
                   "; give --draft a smaller model of the same family");
  }
  EngineFlags flags = options.engine;
  flags.context_size = std::min<int64_t>(flags.context_size, artifact->manifest().model()->context_length());
  ASSIGN_OR_RETURN(auto model, Load(artifact, flags, std::move(pool)));
  return std::make_unique<Speculator>(std::make_unique<ModelDrafter>(std::move(model)));
}

}  // namespace gemcut::cli
