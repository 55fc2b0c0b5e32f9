#include "runtime/tuning/trial_runner.h"

#include <algorithm>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {
namespace {

// Words that are modest numbers in a cache of any type: about 0.02 as f32, at most 1.25 as f16, and finite as fp8.
std::vector<uint32_t> RandomCacheWords(int64_t seed) {
  std::vector<uint32_t> words(1'000'003);  // A prime, so that no two pages are alike.
  std::mt19937 random(seed);
  for (uint32_t& word : words) word = (random() & 0x80BF'87BF) | 0x3C00'3000;
  return words;
}

// An encoder wants the last row of each text.
Batch RandomBatch(const TrialStep& step, const schema::Model& model) {
  std::mt19937 random(step.rows);
  std::vector<int32_t> tokens(step.rows);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % model.vocab_size());
  Batch batch = ChunkAt(step.depth, tokens, step.wanted);
  if (step.Is(EntryKind::Embed) && step.wanted > 1) {
    batch.sequences = batch.wanted;
    std::ranges::fill(batch.positions, 0);
  }
  for (const schema::Input* input : OrEmpty(step.entry->inputs())) {
    const std::string name = input->name()->str();
    if (name == kRotaryPositionsInput) batch.inputs[name] = batch.positions;
    if (input->type() != schema::ElementType::F32) continue;
    std::vector<float> values(RowsOf(input->extent(), {step.rows, step.wanted}) * input->width());
    for (float& value : values) value = std::normal_distribution<float>()(random);
    batch.inputs[name] = std::move(values);
  }
  return batch;
}

bool IsWrittenBuffer(const schema::Binding* binding) {
  return binding->space() == schema::Space::Buffer && binding->written();
}

// Finds the dispatch whose outputs are compared. Only the compiler knows a cache's layout, attention's partial results
// can differ and still combine to the same, and scores have gaps. So those run on until a dispatch makes plain rows.
uint32_t LastToRun(const schema::EntryPoint& entry, uint32_t index) {
  const auto& dispatches = *entry.dispatches();
  const auto writes_scores = [&](const schema::Binding* binding) {
    return IsWrittenBuffer(binding) && entry.buffers()->Get(binding->index())->bytes_per_key() != 0;
  };
  for (bool awaits_reader = false; index + 1 < dispatches.size(); ++index) {
    const schema::Dispatch& dispatch = *dispatches.Get(index);
    const schema::Binding* cache = CacheOf(dispatch);
    if (cache != nullptr) awaits_reader = cache->written() && dispatch.products_per_key() == 0;
    if (cache != nullptr || awaits_reader) continue;
    if (std::none_of(dispatch.bindings()->begin(), dispatch.bindings()->end(), writes_scores)) break;
  }
  return index;
}

// A variant need not write a result that nothing reads.
bool IsReadAfter(const schema::EntryPoint& entry, uint32_t index, uint32_t buffer) {
  while (++index < entry.dispatches()->size()) {
    for (const schema::Binding* binding : *entry.dispatches()->Get(index)->bindings()) {
      if (binding->space() == schema::Space::Buffer && binding->index() == buffer) return !binding->written();
    }
  }
  return std::any_of(entry.outputs()->begin(), entry.outputs()->end(),
                     [&](const schema::Output* output) { return output->buffer() == buffer; });
}

}  // namespace

void TrialRunner::Reset() {
  step_ = {};
  filled_pages_.clear();
}

absl::Status TrialRunner::FillNewPages() {
  std::vector<uint32_t> words;
  for (uint32_t cache = 0; cache < executor_.target().caches()->size(); ++cache) {
    const schema::Cache& described = *executor_.target().caches()->Get(cache);
    const int64_t pages = executor_.cache().pages(described.window()).high_water();
    if (!executor_.IsOnGpu(cache) || pages <= filled_pages_[cache]) continue;
    if (words.empty()) words = RandomCacheWords(pages);
    RETURN_IF_ERROR(hooks_.proceed());
    RETURN_IF_ERROR(executor_.gpu()->FillCache(cache, pages * static_cast<int64_t>(described.page_bytes()),
                                               std::as_bytes(std::span(words))));
    filled_pages_[cache] = pages;
  }
  return absl::OkStatus();
}

absl::Status TrialRunner::Begin(const TrialStep& step) {
  step_ = step;
  next_ = 0;
  batch_ = RandomBatch(step, *executor_.artifact().manifest().model());
  for (int64_t sequence = 0; sequence < executor_.options().sequences; ++sequence)
    executor_.cache().Trim(sequence, 0, 0);
  for (KvPages& pool : executor_.cache().pools()) {
    for (int64_t page = pool.FirstSeenAt(step.depth); page * pool.page_tokens() < step.depth; ++page) {
      pool.Allocate(0, page * pool.page_tokens());
    }
  }
  ASSIGN_OR_RETURN(sizes_, executor_.Begin(*step.entry, batch_));
  return FillNewPages();
}

absl::Status TrialRunner::RunOther(const schema::Dispatch& dispatch) {
  while (true) {
    RETURN_IF_ERROR(hooks_.proceed());
    absl::Status status = executor_.RunAlone(*step_.entry, batch_, dispatch);
    if (!absl::IsInternal(status)) return status;
    if (!hooks_.replace(dispatch, sizes_, status)) return absl::FailedPreconditionError(status.message());
  }
}

absl::Status TrialRunner::Prepare(const Trial& trial) {
  if (trial.step != step_ || trial.dispatch < next_) RETURN_IF_ERROR(Begin(trial.step));
  for (; next_ < trial.dispatch; ++next_) RETURN_IF_ERROR(RunOther(At(next_)));
  return absl::OkStatus();
}

std::span<std::byte> TrialRunner::BufferOf(const schema::Binding& binding) {
  return {executor_.buffer(binding.index()),
          static_cast<size_t>(BytesOf(*step_.entry->buffers()->Get(binding.index()), sizes_))};
}

absl::StatusOr<std::vector<Output>> TrialRunner::Run(const Trial& trial) {
  std::map<std::byte*, std::vector<std::byte>> saved;
  const absl::Cleanup restore = [&] {
    for (const auto& [buffer, bytes] : saved) std::ranges::copy(bytes, buffer);
  };
  const uint32_t last = LastToRun(*step_.entry, trial.dispatch);
  for (uint32_t index = trial.dispatch; index <= last; ++index) {
    // Filled with NaNs, so that an output that is left unwritten shows.
    for (const schema::Binding* binding : *At(index).bindings()) {
      if (!IsWrittenBuffer(binding)) continue;
      const std::span<std::byte> buffer = BufferOf(*binding);
      if (last != trial.dispatch) saved.try_emplace(buffer.data(), buffer.begin(), buffer.end());
      std::ranges::fill(buffer, std::byte{0xFF});
    }
    RETURN_IF_ERROR(hooks_.proceed());
    RETURN_IF_ERROR(index == trial.dispatch ? executor_.RunAlone(*step_.entry, batch_, At(index))
                                            : RunOther(At(index)));
  }
  std::vector<Output> read;
  for (const schema::Binding* binding : *At(last).bindings()) {
    if (!IsWrittenBuffer(binding) || !IsReadAfter(*step_.entry, last, binding->index())) continue;
    const int64_t rows = RowsOf(step_.entry->buffers()->Get(binding->index())->extent(), sizes_);
    read.push_back(ReadOutput(flatbuffers::GetStringView(binding->type()), executor_.buffer(binding->index()), rows));
  }
  return read;
}

absl::StatusOr<double> TrialRunner::Time(const Trial& trial, int64_t count) {
  const schema::Dispatch& own = At(trial.dispatch);
  const auto have_one_space = [](const schema::Binding* a, const schema::Binding* b) {
    return a->space() == b->space();
  };
  std::vector<const schema::Dispatch*> layers;
  for (const schema::Dispatch* dispatch : *step_.entry->dispatches()) {
    if (dispatch->kernel() != own.kernel()) continue;
    const auto& bindings = *dispatch->bindings();
    if (std::equal(bindings.begin(), bindings.end(), own.bindings()->begin(), have_one_space))
      layers.push_back(dispatch);
  }
  // Start after the layers of the last timing, whose weights are still in the GPU's caches.
  std::ranges::rotate(layers, layers.begin() + std::exchange(timed_runs_, timed_runs_ + count) % std::ssize(layers));
  RETURN_IF_ERROR(hooks_.proceed());
  ASSIGN_OR_RETURN(const double seconds, executor_.TimeAlone(*step_.entry, batch_, own, layers, count));
  return seconds / static_cast<double>(count);
}

absl::StatusOr<double> TrialRunner::TimeStep(const TrialStep& step) {
  RETURN_IF_ERROR(Begin(step));
  step_ = {};
  batch_.top_k = 1;
  const Stopwatch stopwatch;
  RETURN_IF_ERROR(executor_.Run(*step.entry, batch_).status());
  return stopwatch.seconds();
}

}  // namespace gemcut
