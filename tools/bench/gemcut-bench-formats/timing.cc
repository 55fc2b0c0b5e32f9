#include "tools/bench/gemcut-bench-formats/timing.h"

#include <algorithm>
#include <numeric>

#include "runtime/executor/executor.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut::bench {
namespace {

// The row counts are interleaved, so that changing load affects them equally.
constexpr int kRounds = 7;

// An entry point with the same buffers, and only the dispatches from `first` up to `end`.
flatbuffers::DetachedBuffer Slice(const schema::EntryPoint& entry, int64_t first, int64_t end) {
  schema::EntryPointT slice;
  entry.UnPackTo(&slice);
  slice.dispatches.resize(end);
  slice.dispatches.erase(slice.dispatches.begin(), slice.dispatches.begin() + first);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::EntryPoint::Pack(builder, &slice));
  return builder.Release();
}

struct SplitEntry {
  flatbuffers::DetachedBuffer prologue, matmul;
};

SplitEntry Split(const schema::EntryPoint& entry, const schema::Target& target) {
  const auto is_matmul = [&](const schema::Dispatch* dispatch) {
    return target.kernels()->Get(dispatch->kernel())->name()->str().find("linear") != std::string::npos;
  };
  const auto& dispatches = *entry.dispatches();
  GEMCUT_CHECK(std::count_if(dispatches.begin(), dispatches.end(), is_matmul) == 1);
  const int64_t index = std::find_if(dispatches.begin(), dispatches.end(), is_matmul) - dispatches.begin();
  return {Slice(entry, 0, index), Slice(entry, index, index + 1)};
}

Batch BatchOf(int64_t rows, int64_t first_token) {
  const std::vector<int32_t> zeros(rows);
  Batch batch = {.tokens = zeros, .positions = zeros, .sequences = zeros, .wanted = zeros};
  for (int64_t row = 0; row < rows; ++row) batch.tokens[row] = static_cast<int32_t>((first_token + row) % kTokens);
  std::iota(batch.wanted.begin(), batch.wanted.end(), 0);
  return batch;
}

absl::StatusOr<double> TimeStep(Executor& executor, const SplitEntry& entry, const Batch& batch) {
  RETURN_IF_ERROR(executor.Run(*flatbuffers::GetRoot<schema::EntryPoint>(entry.prologue.data()), batch).status());
  const Stopwatch stopwatch;
  RETURN_IF_ERROR(executor.Run(*flatbuffers::GetRoot<schema::EntryPoint>(entry.matmul.data()), batch).status());
  return stopwatch.seconds();
}

double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace

absl::StatusOr<std::vector<double>> TimeCase(const MatmulCase& matmul, const std::filesystem::path& path,
                                             const TimingOptions& options) {
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(path));
  ASSIGN_OR_RETURN(const schema::Target* target, ChooseCpuTarget(*artifact));
  ASSIGN_OR_RETURN(const auto pool, StartThreads(options.threads));
  ASSIGN_OR_RETURN(const auto executor, Executor::Create(artifact, {pool, 1, 1}));
  std::vector<SplitEntry> entries(matmul.entry_points());
  for (size_t number = 0; number < entries.size(); ++number) {
    ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor->FindEntry(Cat(number)));
    entries[number] = Split(*entry, *target);
    // A warm-up step pages in the weights of every expert.
    RETURN_IF_ERROR(TimeStep(*executor, entries[number], BatchOf(kExperts / kChosenExperts, 0)).status());
  }

  std::vector<std::vector<double>> samples(options.rows.size());
  size_t step = 0;
  int64_t token = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < samples.size(); ++i) {
      const Stopwatch turn;
      do {
        const SplitEntry& entry = entries[step++ % entries.size()];
        ASSIGN_OR_RETURN(samples[i].emplace_back(), TimeStep(*executor, entry, BatchOf(options.rows[i], token)));
        if (step % entries.size() == 0) token += options.rows[i];
      } while (turn.seconds() < options.seconds / kRounds);
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), Median);
  return medians;
}

}  // namespace gemcut::bench
