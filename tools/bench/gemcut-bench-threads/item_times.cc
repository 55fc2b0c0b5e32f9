#include "tools/bench/gemcut-bench-threads/item_times.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "runtime/executor/executor.h"
#include "runtime/platform/stopwatch.h"
#include "tools/debug/inspect/dispatch_names.h"

namespace gemcut::bench {
namespace {

// Reports any size, but runs the items in order on the caller's thread, and times each.
class TimingPool : public ThreadPool {
 public:
  explicit TimingPool(int size) : ThreadPool(size, 1) {}

  void Run(int64_t items, ItemOrder order, Task task) override {
    std::vector<double>& seconds = jobs_.emplace_back(DispatchTimes{"", std::vector<double>(items), order}).items;
    const Stopwatch stopwatch;
    double start = 0;
    for (int64_t item = 0; item < items; ++item) {
      task(item, 0);
      const double end = stopwatch.seconds();
      seconds[item] = end - std::exchange(start, end);
    }
  }

  // The jobs since the last call, with no kind.
  std::vector<DispatchTimes> TakeJobs() { return std::exchange(jobs_, {}); }

 private:
  std::vector<DispatchTimes> jobs_;
};

// Such as "layer*.down".
std::string TitleInAnyLayer(const schema::Dispatch& dispatch) {
  std::string title = inspect::TitleOf(dispatch);
  constexpr std::string_view kPrefix = "layer";
  if (!title.starts_with(kPrefix)) return title;
  const auto number = title.begin() + kPrefix.size();
  const auto end = std::find_if_not(number, title.end(), absl::ascii_isdigit);
  return number == end ? title : title.replace(number, end, "*");
}

// Stands in for a prefill of `depth` tokens, since attention takes as long over zeros. Pages must be written, or they
// would all be the system's one page of zeros, which stays in the cache.
void FillCache(Executor& executor, int64_t sequences, int64_t depth) {
  KvCache& cache = executor.cache();
  for (KvPages& pool : cache.pools()) {
    for (int64_t sequence = 0; sequence < sequences; ++sequence) {
      for (int64_t page = pool.FirstSeenAt(depth); page * pool.page_tokens() < depth; ++page) {
        pool.Allocate(sequence, page * pool.page_tokens());
      }
    }
  }
  const auto& layers = *executor.target().caches();
  for (uint32_t layer = 0; layer < layers.size(); ++layer) {
    std::memset(cache.storage(layer), 0,
                cache.pages(layers[layer]->window()).high_water() * layers[layer]->page_bytes());
  }
}

// The tokens differ, so that they choose different experts.
std::vector<int32_t> SomeTokens(int64_t count, const schema::Model& model) {
  std::vector<int32_t> tokens(count);
  for (int64_t i = 0; i < count; ++i) tokens[i] = static_cast<int32_t>((i + 1) * 7919 % model.vocab_size());
  return tokens;
}

Batch DecodeBatch(int64_t sequences, int64_t depth, const schema::Model& model) {
  Batch batch = ChunkAt(0, SomeTokens(sequences, model), sequences);
  batch.sequences = batch.wanted;
  std::ranges::fill(batch.positions, depth);
  return batch;
}

absl::StatusOr<std::vector<DispatchTimes>> TimeOnce(Executor& executor, TimingPool& pool,
                                                    const schema::EntryPoint& entry, const Batch& batch) {
  RETURN_IF_ERROR(executor.Begin(entry, batch).status());
  pool.TakeJobs();  // Loading also uses the pool.
  std::vector<DispatchTimes> times;
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    RETURN_IF_ERROR(executor.RunAlone(entry, batch, *dispatch));
    for (DispatchTimes& job : pool.TakeJobs()) times.emplace_back(std::move(job)).kind = TitleInAnyLayer(*dispatch);
  }
  return times;
}

// Each run is a whole step, so that weights come from memory as they would in use.
absl::StatusOr<StepTimes> TimeStep(std::string name, Executor& executor, TimingPool& pool,
                                   const schema::EntryPoint& entry, const Batch& batch, int count) {
  ASSIGN_OR_RETURN(std::vector<DispatchTimes> medians, TimeOnce(executor, pool, entry, batch));  // Only a warm-up.
  std::vector<std::vector<DispatchTimes>> runs(count);
  for (std::vector<DispatchTimes>& run : runs) {
    ASSIGN_OR_RETURN(run, TimeOnce(executor, pool, entry, batch));
  }
  std::vector<double> samples(count);
  for (size_t dispatch = 0; dispatch < medians.size(); ++dispatch) {
    for (size_t item = 0; item < medians[dispatch].items.size(); ++item) {
      for (int run = 0; run < count; ++run) samples[run] = runs[run][dispatch].items[item];
      std::ranges::sort(samples);
      medians[dispatch].items[item] = samples[(count - 1) / 2];
    }
  }
  return StepTimes{std::move(name), std::move(medians)};
}

}  // namespace

absl::StatusOr<std::vector<StepTimes>> MeasureItems(const std::shared_ptr<const Artifact>& artifact, int threads,
                                                    const StepChoice& choice) {
  const schema::Model& model = *artifact->manifest().model();
  const bool is_encoder = artifact->manifest().embedding() != nullptr;
  const int64_t context = is_encoder ? choice.prompt : std::max(choice.depth + 1, choice.prompt);
  if (context > model.context_length()) {
    return Invalid("that needs ", context, " tokens, and the model's context holds ", model.context_length(),
                   "; lower --prompt or --depth");
  }
  const auto pool = std::make_shared<TimingPool>(threads);
  StepOptions options = {.pool = pool, .sequences = choice.sequences, .context_size = context};
  ASSIGN_OR_RETURN(options.devices.list, ParseDevices("cpu"));
  ASSIGN_OR_RETURN(const auto executor, Executor::Create(artifact, options));

  std::vector<StepTimes> steps;
  if (!is_encoder) {
    ASSIGN_OR_RETURN(const schema::EntryPoint* decode, executor->FindEntry(EntryKind::Decode));
    FillCache(*executor, choice.sequences, choice.depth);
    for (const int64_t sequences : {int64_t{1}, choice.sequences}) {
      const std::string name = sequences == 1 ? "Decode" : Cat(sequences, " sequences");
      const Batch batch = DecodeBatch(sequences, choice.depth, model);
      ASSIGN_OR_RETURN(steps.emplace_back(), TimeStep(name, *executor, *pool, *decode, batch, choice.runs));
    }
  }
  ASSIGN_OR_RETURN(const schema::EntryPoint* entry,
                   executor->FindEntry(is_encoder ? EntryKind::Embed : EntryKind::Prefill));
  const int64_t rows = is_encoder ? choice.prompt : executor->RowsThatFit(*entry, choice.prompt, 1, 0);
  const std::string name = Cat(is_encoder ? "Embedding" : "Prefill", " of ", rows);
  const Batch batch = ChunkAt(0, SomeTokens(rows, model));
  ASSIGN_OR_RETURN(steps.emplace_back(), TimeStep(name, *executor, *pool, *entry, batch, choice.runs));
  return steps;
}

}  // namespace gemcut::bench
