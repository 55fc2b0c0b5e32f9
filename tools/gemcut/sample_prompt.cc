#include "tools/gemcut/sample_prompt.h"

#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {

absl::StatusOr<std::vector<int32_t>> PromptIds(const PromptFlags& flags, const ModelOptions& model, Bytes tokenizer,
                                               int64_t vocab_size, int64_t count) {
  constexpr std::string_view kSampleText =
      "A compiler turns 1 graph into many kernels, and each must give what the model says.";
  if (flags.ids) return ParseIds(*flags.ids);
  std::vector<int32_t> ids(count);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int32_t>((i * 7919 + 2) % vocab_size);
  if (!flags.text && tokenizer.empty()) return ids;
  ASSIGN_OR_RETURN(const Tokenizer opened, OpenTokenizer(tokenizer, model));
  if (flags.text) {
    ASSIGN_OR_RETURN(ids, opened.Encode(*flags.text, {.parse_special = true}));
    if (ids.empty()) return UsageError("the prompt has no tokens; give some text, or leave it out");
    return ids;
  }
  ASSIGN_OR_RETURN(const std::vector<int32_t> sentence, opened.Encode(kSampleText));
  for (size_t i = 0; i < ids.size() && sentence.size() > 1; ++i)
    ids[i] = sentence[i == 0 ? 0 : 1 + (i - 1) % (sentence.size() - 1)];
  return ids;
}

}  // namespace gemcut::cli
