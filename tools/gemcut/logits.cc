// gemcut logits: writes the logits at every position as a NumPy file.
#include <algorithm>

#include "runtime/towers/compiled_towers.h"
#include "runtime/towers/media_prompts.h"
#include "runtime/towers/soft_rows.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/media_files.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"
#include "tools/npy/npy_file.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

// Gives `sink` the logits after each of `ids`, which go through `decode` one by one.
absl::Status RunDecodes(Model& model, std::span<const int32_t> ids, const LogitsSink& sink) {
  for (const int32_t& id : ids) {
    RETURN_IF_ERROR(model.Extend(std::span(&id, 1), {.entry = EntryKind::Decode, .sink = sink}));
  }
  return absl::OkStatus();
}

// Gives `sink` the assistant's logits after each of `ids`.
absl::Status RunDrafts(Model& model, std::span<const int32_t> ids, const LogitsSink& sink) {
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    ASSIGN_OR_RETURN(const std::span<float> logits, model.Draft(ids.first(i + 1)));
    RETURN_IF_ERROR(sink(i, {logits}));
  }
  return absl::OkStatus();
}

absl::Status CheckGuessesLeaveSome(int64_t rows, const LogitsOptions& options) {
  if (rows > options.guesses) return absl::OkStatus();
  if (rows == 0) return UsageError("--text has no tokens; give some text");
  return UsageError("--guesses leaves the model none of the ", rows, " ids; give more ids, or fewer guesses");
}

// The ids, if they were given, so that a mistake in them costs no compile.
absl::StatusOr<TokenPrompt> GivenIds(const LogitsOptions& options) {
  if (options.text) return TokenPrompt();
  if (!options.media.empty()) return UsageError("--image and --audio need --text, with a marker for each; add it");
  if (!options.ids) return UsageError("--ids is required, or else --text; see `gemcut logits --help`");
  ASSIGN_OR_RETURN(std::vector<int32_t> ids, ParseIds(*options.ids));
  RETURN_IF_ERROR(CheckGuessesLeaveSome(std::ssize(ids), options));
  return TokenPrompt{std::move(ids)};
}

absl::StatusOr<TokenPrompt> EncodeGivenText(const Artifact& artifact, const LogitsOptions& options,
                                            std::span<const std::shared_ptr<const Medium>> media) {
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact.tokenizer(), options.model));
  const MediaPrompts prompts(artifact.manifest(), tokenizer);
  ASSIGN_OR_RETURN(TokenPrompt prompt, prompts.Encode({{*options.text, /*trusted=*/true}}, media,
                                                      {.add_bos = !options.no_bos, .parse_special = true}));
  RETURN_IF_ERROR(CheckGuessesLeaveSome(std::ssize(prompt.tokens), options));
  return prompt;
}

}  // namespace

absl::Status Logits(const LogitsOptions& options) {
  ASSIGN_OR_RETURN(TokenPrompt prompt, GivenIds(options));
  std::vector<std::filesystem::path> inputs;
  inputs.reserve(options.media.size());
  for (const MediaFile& file : options.media) inputs.emplace_back(file.path);
  RETURN_IF_ERROR(CheckOutput(options.output, options.model, std::move(inputs)));
  ASSIGN_OR_RETURN(const auto media, ReadMedia(options.media));
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kGenerator, options.model, options.engine));
  if (options.text) {
    ASSIGN_OR_RETURN(prompt, EncodeGivenText(*artifact, options, media));
  }
  const std::span<const int32_t> ids = prompt.tokens;
  const int64_t rows = std::ssize(ids), read = rows - options.guesses;
  const int64_t prefilled = options.entry == "decode" ? 0 : std::min(options.prefill.value_or(read), read);
  if (!prompt.media.empty() && prefilled < prompt.media.back().end) {
    return UsageError("soft tokens run only through prefill, and these end at token ", prompt.media.back().end,
                      "; prefill at least that many");
  }

  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, options.model, options.engine));
  ASSIGN_OR_RETURN(const auto model, LoadModel(artifact, engine));
  if (options.guesses > 0 && artifact->manifest().assistant() == nullptr) {
    return Invalid(options.model.name, " has no assistant, which --guesses needs; compile it with --draft");
  }
  if (rows > model->context_size()) {
    return Invalid(options.text ? "--text" : "--ids", " has ", rows, " tokens, and the context holds ",
                   model->context_size(), "; give fewer");
  }

  const int64_t first_written = rows - std::min(options.last.value_or(rows), rows);
  ASSIGN_OR_RETURN(NpyFile file, NpyFile::Create(options.output, {rows - first_written, model->vocab_size()}));
  ProgressBar bar("computing logits");
  // The last row that is prefilled is always wanted, since an assistant drafts from its state.
  int64_t position = std::min(first_written, std::max<int64_t>(prefilled - 1, 0));
  const auto write_row = [&](int64_t /*index*/, LogitsRow logits) {
    bar.Update(position, rows);
    return position++ < first_written ? absl::OkStatus() : file.Append(logits.values);
  };
  const std::unique_ptr<Towers> towers = TowersOf(artifact, engine.pool, engine.devices);
  RETURN_IF_ERROR(ExtendWithMedia(*model, *towers, prompt, prefilled, prefilled - position, write_row));
  RETURN_IF_ERROR(RunDecodes(*model, ids.subspan(prefilled, read - prefilled), write_row));
  RETURN_IF_ERROR(RunDrafts(*model, ids.subspan(read), write_row));
  return file.Commit();
}

}  // namespace gemcut::cli
