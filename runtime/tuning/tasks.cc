#include "runtime/tuning/tasks.h"

#include <algorithm>

#include "runtime/artifact/step_constants.h"

namespace gemcut {
namespace {

constexpr int64_t kShallowDepth = 128;
constexpr double kPromptStepFrequency = 1.0 / 64;
constexpr double kSmallShare = 0.01;

// A GPU's layers come before the CPU's, so no trial needs a cache on the host.
std::optional<uint32_t> FirstDispatch(const schema::Target& target, const schema::EntryPoint& entry, uint32_t kernel) {
  for (uint32_t i = 0; i < entry.dispatches()->size(); ++i) {
    const schema::Dispatch& dispatch = *entry.dispatches()->Get(i);
    if (!RunsOnGpu(dispatch, target) && CacheOf(dispatch) != nullptr) break;
    if (dispatch.kernel() == kernel) return i;
  }
  return std::nullopt;
}

// Makes a trial in the entry point that would most often run the kernel on that many rows.
std::optional<Trial> UsualTrial(const schema::Target& target, uint32_t kernel, int64_t rows) {
  using enum EntryKind;
  static constexpr std::array kForFew = {Decode, Draft, Prefill, Embed};
  static constexpr std::array kForMany = {Prefill, Embed, Decode, Draft};
  for (const EntryKind kind : rows <= kFewRows ? kForFew : kForMany) {
    for (const schema::EntryPoint* entry : *target.entry_points()) {
      if (entry->kind() != kind || (kind == Draft && rows > 1)) continue;
      TrialStep step = {entry, rows, /*wanted=*/1};
      const std::optional<uint32_t> first = FirstDispatch(target, *entry, kernel);
      if (!first) continue;
      if (entry->dispatches()->Get(*first)->grid()->extent() == schema::Extent::Wanted) step.wanted = rows;
      return Trial{step, *first};
    }
  }
  return std::nullopt;
}

const schema::Dispatch& DispatchOf(const Trial& trial) { return *trial.step.entry->dispatches()->Get(trial.dispatch); }

// Makes a trial at a shallow depth, and for attention a deep one too. The rows are halved until the step fits.
std::vector<Trial> TrialsOf(const schema::Target& target, uint32_t kernel, int64_t rows, const Reach& reach,
                            absl::FunctionRef<bool(const TrialStep&)> fits) {
  for (; rows >= 1; rows /= 2) {
    std::optional<Trial> trial = UsualTrial(target, kernel, rows);
    if (!trial) return {};
    TrialStep& step = trial->step;
    trial->frequency = TakesPrompts(step.entry->kind()) ? kPromptStepFrequency : 1.0 / static_cast<double>(rows);
    const int64_t room = step.Is(EntryKind::Embed) ? 0 : reach.context - rows;
    step.depth = std::min(kShallowDepth, room);
    if (!fits(step)) continue;
    std::vector<Trial> trials = {*trial};
    if (DispatchOf(*trial).products_per_key() == 0) return trials;
    step.depth = std::min(kTuningDepth, room);
    while (step.depth > kShallowDepth && !fits(step)) step.depth /= 2;
    if (step.depth > kShallowDepth) trials.push_back(*trial);
    return trials;
  }
  return {};
}

// Returns the kernel's fraction of the multiply-adds of the trial's step, at a shallow depth. A prompt's step wants one
// row.
double ShareOf(const Trial& trial) {
  const StepSizes step = {trial.step.rows, trial.step.Is(EntryKind::Decode) ? trial.step.rows : 1};
  double own = 0, all = 1;
  for (const schema::Dispatch* dispatch : *trial.step.entry->dispatches()) {
    const auto work = static_cast<double>(RowsOf(dispatch->grid()->extent(), step) *
                                          (dispatch->products() + kShallowDepth * dispatch->products_per_key()));
    all += work;
    if (dispatch->kernel() == DispatchOf(trial).kernel()) own += work;
  }
  return own / all;
}

// Gives a sort key that puts the most valuable trial first. Decoding many rows is rare, and so counts as a small part
// of the work. Small parts go in the order of their dispatches, so that one run reaches them all.
auto RankOf(const Trial& trial, const Reach& reach) {
  const double share = ShareOf(trial);
  const schema::Dispatch& dispatch = DispatchOf(trial);
  const bool is_decode = trial.step.Is(EntryKind::Decode);
  // Attention grows with the depth, unless it is only for a prompt's last row.
  const bool grows =
      dispatch.products_per_key() != 0 && (is_decode || dispatch.grid()->extent() == schema::Extent::Rows);
  const bool is_small = (share < kSmallShare && !grows) || (is_decode && trial.step.rows > kFewRows);
  const int turn = is_decode && trial.step.rows == 1 ? 0 : trial.step.rows == reach.rows ? 1 : 2;
  return std::tuple(is_small, turn, -trial.step.rows, is_small ? trial.dispatch : -share);
}

}  // namespace

const schema::Binding* CacheOf(const schema::Dispatch& dispatch) {
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->space() == schema::Space::Cache) return binding;
  }
  return nullptr;
}

std::vector<TuningTask> ListTuningTasks(const schema::Target& target, const GpuTraits& gpu, const Reach& reach,
                                        absl::FunctionRef<bool(const TrialStep&)> fits) {
  std::multimap<decltype(RankOf({}, {})), TuningTask> ranked;
  for (uint32_t number = 0; number < target.kernels()->size(); ++number) {
    const schema::Kernel& kernel = *target.kernels()->Get(number);
    if (flatbuffers::VectorLength(kernel.variants()) == 0) continue;
    std::map<int64_t, std::vector<Trial>> by_range;
    int64_t tried = 0;
    for (const int64_t rows : RowsToTry(kernel)) {
      const std::vector<Trial> trials = TrialsOf(target, number, std::min(rows, reach.rows), reach, fits);
      if (trials.empty() || trials.front().step.rows <= tried) continue;
      tried = trials.front().step.rows;
      const int64_t range = RangeOf(*Candidates(kernel, tried, target, gpu).front());
      std::ranges::copy(trials, std::back_inserter(by_range[range]));
    }
    for (const auto& [range, trials] : by_range) {
      TuningTask task = {&kernel, range, SchedulesOf(kernel, range, target, gpu), trials};
      if (task.schedules.size() < 2) continue;
      ranked.emplace(std::min(RankOf(trials.front(), reach), RankOf(trials.back(), reach)), std::move(task));
    }
  }
  std::vector<TuningTask> tasks;
  tasks.reserve(ranked.size());
  for (auto& [rank, task] : ranked) tasks.push_back(std::move(task));
  return tasks;
}

}  // namespace gemcut
