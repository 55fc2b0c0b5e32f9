#include "runtime/scheduler/step_plan.h"

#include <algorithm>

#include "runtime/towers/soft_rows.h"

namespace gemcut {
namespace {

// A paced chunk has a multiple of this many rows. That fills the kernels' tiles, and a GPU has few sizes of step to
// record.
constexpr int64_t kRowGrain = 16;

}  // namespace

bool StepPlan::Fits(const BatchModel& model) const {
  int64_t rows = 0, wanted = 0, length = 0;
  for (const StepPart& part : parts) {
    rows += part.end() - part.task->length;
    wanted += part.wanted();
    length = std::max(length, part.end());
  }
  return rows == 1 || model.Fits(entry, rows, wanted, length);
}

Batch StepPlan::ToBatch() const {
  Batch batch;
  std::vector<int32_t> slots;
  bool needs_all_logits = false;
  for (const StepPart& part : parts) {
    const Task& task = *part.task;
    std::ranges::copy(task.tokens().subspan(task.length, part.rows), std::back_inserter(batch.tokens));
    std::ranges::copy(part.drafts, std::back_inserter(batch.tokens));
    for (int64_t position = task.length; position < part.end(); ++position) {
      if (part.end() - position <= part.wanted()) batch.wanted.push_back(static_cast<int32_t>(batch.positions.size()));
      batch.positions.push_back(static_cast<int32_t>(position));
      batch.sequences.push_back(task.sequence);
      slots.push_back(task.adapter_slot);
    }
    if (part.wanted() == 0) continue;
    const int32_t top_k = task.job.completion.TopKNeeded();
    needs_all_logits |= top_k == 0;
    batch.top_k = needs_all_logits ? 0 : std::max(batch.top_k, top_k);
  }
  if (std::ranges::count(slots, 0) != batch.rows()) batch.inputs[kAdapterInput] = std::move(slots);
  int64_t first_row = 0;
  for (const StepPart& part : parts) {
    const Task& task = *part.task;
    if (const PromptMedium* medium = task.input().MediumAt(task.length)) {
      PlaceSoftTokens(task.input(), *medium, *task.soft_tokens->result(), first_row, part.rows, batch);
    }
    first_row += part.end() - task.length;
  }
  return batch;
}

absl::Status StepPlanner::CheckSpans(const Task& task) const {
  int64_t previous_end = 0;
  for (const PromptSpan& span : task.input().spans) {
    const int64_t rows = span.end - span.begin;
    if (span.begin < previous_end || rows <= 0 || span.end > task.prompt_size()) {
      return Invalid("the prompt has a span from token ", span.begin, " to ", span.end,
                     "; give spans that lie inside the prompt, in order, and do not overlap");
    }
    previous_end = span.end;
    if (!span.is_unsplittable || rows == 1) continue;
    const std::string cause = Cat("the prompt has a span of ", rows, " tokens that must run in one step");
    if (rows > traits_.most_rows()) {
      return Invalid(cause, ", and a chunk has ", traits_.chunk, "; shorten it, or use a larger chunk");
    }
    if (!model_.Fits(EntryKind::Prefill, rows, span.end == task.prompt_size() ? 1 : 0, span.end)) {
      return Invalid(cause, ", and such a step needs too much memory; shorten the span or the text before it");
    }
  }
  return absl::OkStatus();
}

bool StepPlanner::Takes(EntryKind entry, const Task& task) const {
  return traits_.entries_agree || (entry == EntryKind::Prefill) == (task.length < task.prompt_size());
}

// Adds up to `rows` rows of a task, halving them until the step fits. They stop short of the next medium, so a task
// holds the soft tokens of one at a time.
void StepPlanner::Add(StepPlan& plan, Task& task, int64_t rows) const {
  rows = std::min(rows, task.input().NextMediumAfter(task.length) - task.length);
  const auto without_cutting = [&](int64_t most) {
    return task.input().CutAtOrBefore(task.length + most) - task.length;
  };
  plan.parts.push_back({&task, without_cutting(std::max<int64_t>(rows, 0))});
  int64_t& taken = plan.parts.back().rows;
  while (taken > 0 && !plan.Fits(model_)) taken = without_cutting(taken / 2);
  if (!task.is_decoding()) plan.prefill_rows += taken;
  if (taken == 0) plan.parts.pop_back();
}

// The shortest prompt goes first, which minimises the mean time to a first token. A quarter of the budget is reserved
// for the oldest, so that it cannot starve.
void StepPlanner::AddPrefills(StepPlan& plan, std::vector<Task*> prefilling, int64_t budget) const {
  if (prefilling.empty()) return;
  const auto remaining = [&](const Task* task) {
    const bool stops_at_reply = !traits_.entries_agree && task->length < task->prompt_size();
    return stops_at_reply ? task->prompt_size() - task->length : task->uncomputed();
  };
  const Task* oldest = prefilling.front();
  int64_t reserved = std::min(remaining(oldest), CeilDiv(budget, 4));
  std::ranges::sort(prefilling, {}, [&](const Task* task) { return std::pair(remaining(task), task->number); });
  for (Task* task : prefilling) {
    if (task == oldest) reserved = 0;
    Add(plan, *task, std::min(remaining(task), budget - reserved - plan.prefill_rows));
  }
}

void StepPlanner::AddDecodes(StepPlan& plan, std::vector<Task*> decoding) const {
  std::ranges::sort(decoding, {}, [](const Task* task) { return std::pair(task->last_step, task->number); });
  for (Task* task : decoding) Add(plan, *task, 1);
}

// The span that has begun to run in slices, or else the oldest task's, if it would keep replies waiting too long.
std::optional<StepPart> StepPlanner::SlowPart(std::span<Task* const> running) const {
  if (!traits_.has_slow_steps) return std::nullopt;
  const auto begun = std::ranges::find_if(running, [](const Task* task) { return task->slow_step != nullptr; });
  const auto found = begun != running.end() ? begun : std::ranges::find(running, false, &Task::is_decoding);
  const PromptSpan* span = found == running.end() ? nullptr : (*found)->input().UnsplittableAt((*found)->length);
  if (span == nullptr) return std::nullopt;
  const StepPart part = {*found, span->end - span->begin};
  const bool is_too_slow = part.rows > paced_rows_ && std::ranges::any_of(running, &Task::is_decoding);
  return found == begun || (is_too_slow && part.wanted() == 0) ? std::optional(part) : std::nullopt;
}

// If the entry points differ, steps of `prefill` and of `decode` alternate.
StepPlan StepPlanner::Plan(std::span<Task* const> running) const {
  if (const std::optional<StepPart> slow = SlowPart(running)) {
    StepPlan plan = {.ends_with_slow_part = true};
    std::vector<Task*> decoding;
    std::ranges::copy_if(running, std::back_inserter(decoding), &Task::is_decoding);
    AddDecodes(plan, std::move(decoding));
    plan.parts.push_back(*slow);
    return plan;
  }
  const auto is_in_prompt = [](const Task* task) { return task->length < task->prompt_size(); };
  const bool is_decodes_turn =
      !traits_.entries_agree && last_entry_ == EntryKind::Prefill && !std::ranges::all_of(running, is_in_prompt);
  StepPlan plan = {std::ranges::any_of(running, is_in_prompt) && !is_decodes_turn ? EntryKind::Prefill
                                                                                  : EntryKind::Decode};

  std::vector<Task*> decoding, prefilling;
  for (Task* task : running) {
    if (Takes(plan.entry, *task)) (task->is_decoding() ? decoding : prefilling).push_back(task);
  }
  // An unsplittable span may never fit beside other rows, or within the pace, so the oldest task's is added first.
  if (Task* oldest = prefilling.empty() ? nullptr : prefilling.front()) {
    if (const PromptSpan* span = oldest->input().UnsplittableAt(oldest->length)) {
      Add(plan, *oldest, span->end - span->begin);
      prefilling.erase(prefilling.begin());
    }
  }
  AddDecodes(plan, std::move(decoding));

  const bool is_paced = std::ranges::any_of(running, &Task::is_decoding);
  const int64_t beside_decoding = std::max(kRowGrain, paced_rows_ - std::ssize(plan.parts));
  AddPrefills(plan, std::move(prefilling), is_paced ? std::min(beside_decoding, traits_.chunk) : traits_.chunk);
  return plan;
}

// A few rows cost about as much as one, so only a step that is nearly full shows how many rows there is time for.
void StepPlanner::NoteStep(const StepPlan& plan, double seconds) {
  last_entry_ = plan.entry;
  int64_t rows = 0;
  for (const StepPart& part : plan.parts) rows += part.rows;
  if (plan.prefill_rows == 0 || (2 * rows < paced_rows_ && seconds <= pace_)) return;
  const double in_time = std::min(static_cast<double>(rows) * pace_ / seconds, static_cast<double>(2 * paced_rows_));
  paced_rows_ = std::max(kRowGrain, static_cast<int64_t>(in_time) / kRowGrain * kRowGrain);
}

}  // namespace gemcut
