// gemcut logits: writes the logits at every position as a NumPy file.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/arithmetic.h"
#include "tools/cli/console.h"
#include "tools/cli/model_source.h"
#include "tools/cli/verbs.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::vector<int32_t>> ParseIds(const std::string& list) {
  std::vector<int32_t> ids;
  for (const absl::string_view word : absl::StrSplit(list, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &ids.emplace_back())) {
      return UsageError("--ids has \"", word, "\", which is no token id; write them as in 2,17,5");
    }
  }
  if (ids.empty()) return UsageError("--ids is empty; write them as in 2,17,5");
  return ids;
}

// Version 1.0 of the .npy format: a magic string, a 16-bit length, and a Python literal padded to align the data.
std::string NpyHeader(int64_t rows, int64_t columns) {
  const std::string magic("\x93NUMPY\x01\x00", 8);
  std::string literal = Cat("{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  const int64_t prefix = std::ssize(magic) + 2;
  literal.resize(RoundUp(prefix + std::ssize(literal) + 1, 64) - prefix, ' ');
  literal.back() = '\n';
  return magic + static_cast<char>(literal.size() & 0xFF) + static_cast<char>(literal.size() >> 8) + literal;
}

// Gives `sink` the logits of every position: the first `prefilled` from `prefill`, and the rest one by one.
absl::Status RunAll(Model& model, std::span<const int32_t> ids, int64_t prefilled, const LogitsSink& sink) {
  if (prefilled > 0) RETURN_IF_ERROR(model.Extend(ids.first(prefilled), {.wanted = prefilled, .sink = sink}));
  for (const int32_t& id : ids.subspan(prefilled)) {
    RETURN_IF_ERROR(model.Extend(std::span(&id, 1), {.entry = Entry::kDecode, .sink = sink}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Logits(const LogitsOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<int32_t> ids, ParseIds(options.ids));
  const int64_t rows = std::ssize(ids);
  RETURN_IF_ERROR(CheckOutputSparesModel(options.output, options.model.name));
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(options.model));
  ASSIGN_OR_RETURN(const auto model, Load(artifact, options.engine));
  if (rows > model->context_size()) {
    return Invalid("--ids has ", rows, " tokens, and the context holds ", model->context_size(), "; give fewer");
  }

  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(options.output));
  const std::string header = NpyHeader(rows, model->vocab_size());
  RETURN_IF_ERROR(file->WriteAt(0, AsBytes(header)));
  ProgressBar bar("computing logits");
  int64_t written = 0;
  const auto write_row = [&](int64_t /*index*/, std::span<float> logits) {
    bar.Update(written, rows);
    return file->WriteAt(header.size() + written++ * logits.size_bytes(), std::as_bytes(logits));
  };
  const int64_t prefilled = options.entry == "decode" ? 0 : std::min(options.prefill.value_or(rows), rows);
  RETURN_IF_ERROR(RunAll(*model, ids, prefilled, write_row));
  return file->Commit();
}

}  // namespace gemcut::cli
