#include "tests/backends/conformance/jobs/job.h"

#include <algorithm>
#include <deque>

namespace gemcut::conformance {

namespace {

void AppendFloatInputs(const Batch& whole, int32_t row, Batch& batch) {
  for (const auto& [name, given] : whole.inputs) {
    const std::span all = std::get<std::vector<float>>(given);
    const size_t width = all.size() / whole.rows();
    auto& values = std::get<std::vector<float>>(batch.inputs.try_emplace(name, std::vector<float>()).first->second);
    std::ranges::copy(all.subspan(row * width, width), std::back_inserter(values));
  }
}

}  // namespace

absl::StatusOr<JobResults> RunJob(Executor& executor, const Case& known, const Job& job) {
  const Batch& whole = known.whole;
  const size_t width = known.width();
  ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor.FindEntry(known.entry));
  std::map<int32_t, std::deque<int32_t>, std::greater<>> waiting;  // By sequence, the last first.
  for (const int32_t row : whole.wanted) waiting[whole.sequences[row]].push_back(row);

  JobResults results;
  for (size_t step = 0; !waiting.empty() && step < job.steps; ++step) {
    Batch batch;
    std::vector<int32_t> wanted_rows;
    int room = job.sequences;
    for (auto& [sequence, rows] : waiting) {
      if (room-- == 0) break;
      for (int32_t left = job.chunks[std::min(step, job.chunks.size() - 1)]; left > 0 && !rows.empty();
           --left, rows.pop_front()) {
        if (!job.skips_rows || rows.front() % 3 != 0) {
          batch.wanted.push_back(batch.tokens.size());
          wanted_rows.push_back(rows.front());
        }
        batch.tokens.push_back(whole.tokens[rows.front()]);
        batch.positions.push_back(whole.positions[rows.front()]);
        batch.sequences.push_back(sequence);
        AppendFloatInputs(whole, rows.front(), batch);
      }
    }
    ASSIGN_OR_RETURN(const float* logits, executor.Run(*entry, batch));
    for (size_t i = 0; i < wanted_rows.size(); ++i)
      results.rows[wanted_rows[i]].assign(logits + i * width, logits + (i + 1) * width);
    const StepSizes sizes = {std::ssize(batch.tokens), std::ssize(batch.wanted), 0, 0};
    for (const schema::Dispatch* dispatch : *entry->dispatches())
      results.rounded_to_halves |= executor.RoundsToHalves(*dispatch, sizes);
    std::erase_if(waiting, [](const auto& sequence) { return sequence.second.empty(); });
    for (const auto& [sequence, rows] : waiting) executor.cache().Trim(sequence, whole.positions[rows.front()], 0);
  }
  for (const int32_t sequence : whole.sequences) executor.cache().Trim(sequence, 0, 0);
  return results;
}

}  // namespace gemcut::conformance
