// gemcut tokenize: prints the ids of a text.
#include "absl/strings/str_join.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/platform/terminal.h"
#include "runtime/towers/media_prompts.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/media_files.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::string> Input(const TokenizeOptions& options) {
  if (options.text) return *options.text;
  if (options.file == "-" && IsTerminal(stdin)) return UsageError("there is no text; give some, or --file, or a pipe");
  return ReadText(options.file, LineEnds::kAsSaved);  // Carriage returns have ids too.
}

absl::Status PrintIds(Bytes tokenizer_bytes, std::string_view text, const TokenizeOptions& options) {
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(tokenizer_bytes, options.model));
  ASSIGN_OR_RETURN(const auto ids,
                   tokenizer.Encode(text, {.add_bos = !options.no_bos, .parse_special = options.special}));
  return Print(absl::StrJoin(ids, " ") + "\n");
}

absl::Status PrintIdsWithMedia(std::string text, const TokenizeOptions& options) {
  ASSIGN_OR_RETURN(const auto media, ReadMedia(options.media));
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kAnyToKeep, path, options.model));
  RETURN_IF_ERROR(CheckWeightsAreReal(*artifact));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options.model));
  const MediaPrompts prompts(artifact->manifest(), tokenizer);
  ASSIGN_OR_RETURN(const TokenPrompt prompt,
                   prompts.Encode({{std::move(text), /*trusted=*/true}}, media, {.add_bos = !options.no_bos}));
  return Print(absl::StrJoin(prompt.tokens, " ") + "\n");
}

}  // namespace

absl::Status Tokenize(const TokenizeOptions& options) {
  RETURN_IF_ERROR(CheckAsksForRealWeights(options.model));
  ASSIGN_OR_RETURN(const std::string text, Input(options));
  if (!options.media.empty()) return PrintIdsWithMedia(text, options);
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(options.model, Need::kTokenizer));
  if (IsPlainCheckpoint(path, options.model)) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadCheckpointTokenizer(path));
    return PrintIds(AsBytes(bytes), text, options);
  }
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kAnyToKeep, path, options.model));
  RETURN_IF_ERROR(CheckWeightsAreReal(*artifact));
  return PrintIds(artifact->tokenizer(), text, options);
}

}  // namespace gemcut::cli
