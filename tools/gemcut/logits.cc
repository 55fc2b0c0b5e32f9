// gemcut logits: writes the logits at every position as a NumPy file.
#include <algorithm>

#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"
#include "tools/npy/npy_file.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

// Gives `sink` the logits of every position: the first `prefilled` from `prefill`, and the rest one by one.
absl::Status RunAll(Model& model, std::span<const int32_t> ids, int64_t prefilled, const LogitsSink& sink) {
  if (prefilled > 0) RETURN_IF_ERROR(model.Extend(ids.first(prefilled), {.wanted = prefilled, .sink = sink}));
  for (const int32_t& id : ids.subspan(prefilled)) {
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

}  // namespace

absl::Status Logits(const LogitsOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<int32_t> ids, ParseIds(options.ids));
  const int64_t rows = std::ssize(ids);
  const int64_t read = rows - options.guesses;
  if (read < 1) {
    return UsageError("--guesses leaves the model none of the ", rows, " ids; give more ids, or fewer guesses");
  }
  RETURN_IF_ERROR(CheckOutput(options.output, options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kGenerator, options.model, options.engine));
  ASSIGN_OR_RETURN(const auto model, Load(artifact, options.model, options.engine));
  if (options.guesses > 0 && artifact->manifest().assistant() == nullptr) {
    return Invalid(options.model.name, " has no assistant, which --guesses needs; compile it with --draft");
  }
  if (rows > model->context_size()) {
    return Invalid("--ids has ", rows, " tokens, and the context holds ", model->context_size(), "; give fewer");
  }

  ASSIGN_OR_RETURN(NpyFile file, NpyFile::Create(options.output, {rows, model->vocab_size()}));
  ProgressBar bar("computing logits");
  int64_t written = 0;
  const auto write_row = [&](int64_t /*index*/, LogitsRow logits) {
    bar.Update(written++, rows);
    return file.Append(logits.values);
  };
  const int64_t prefilled = options.entry == "decode" ? 0 : std::min(options.prefill.value_or(read), read);
  RETURN_IF_ERROR(RunAll(*model, std::span(ids).first(read), prefilled, write_row));
  RETURN_IF_ERROR(RunDrafts(*model, std::span(ids).subspan(read), write_row));
  return file.Commit();
}

}  // namespace gemcut::cli
