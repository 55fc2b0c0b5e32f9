#include "runtime/scheduler/step_plan.h"

#include <algorithm>

namespace gemcut {
namespace {

// Kernels work in tiles of rows, and a GPU records each size of step anew.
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
  bool needs_all_logits = false;
  for (const StepPart& part : parts) {
    const Task& task = *part.task;
    std::ranges::copy(task.tokens().subspan(task.length, part.rows), std::back_inserter(batch.tokens));
    std::ranges::copy(part.guesses, std::back_inserter(batch.tokens));
    for (int64_t position = task.length; position < part.end(); ++position) {
      if (part.end() - position <= part.wanted()) batch.wanted.push_back(static_cast<int32_t>(batch.positions.size()));
      batch.positions.push_back(static_cast<int32_t>(position));
      batch.sequences.push_back(task.sequence);
    }
    if (part.wanted() == 0) continue;
    const int32_t top_k = task.job.completion.TopKNeeded();
    needs_all_logits |= top_k == 0;
    batch.top_k = needs_all_logits ? 0 : std::max(batch.top_k, top_k);
  }
  return batch;
}

bool StepPlanner::Takes(Entry entry, const Task& task) const {
  return traits_.entries_agree || (entry == Entry::kPrefill) == (task.length < task.prompt_size());
}

void StepPlanner::Add(StepPlan& plan, Task& task, int64_t rows) const {
  plan.parts.push_back({&task, rows});
  int64_t& taken = plan.parts.back().rows;
  while (taken > 0 && !plan.Fits(model_)) taken /= 2;
  if (!task.is_decoding()) plan.reading_rows += taken;
  if (taken == 0) plan.parts.pop_back();
}

// The shortest go first, since that gives most their first token soonest. The oldest is sure of a quarter.
void StepPlanner::AddReaders(StepPlan& plan, std::vector<Task*> readers, int64_t budget) const {
  if (readers.empty()) return;
  const auto unread = [&](const Task* task) {
    const bool stops_at_reply = !traits_.entries_agree && task->length < task->prompt_size();
    return stops_at_reply ? task->prompt_size() - task->length : task->unread();
  };
  const Task* oldest = readers.front();
  int64_t reserved = std::min(unread(oldest), CeilDiv(budget, 4));
  std::ranges::sort(readers, {}, [&](const Task* task) { return std::pair(unread(task), task->number); });
  for (Task* task : readers) {
    if (task == oldest) reserved = 0;
    Add(plan, *task, std::min(unread(task), budget - reserved - plan.reading_rows));
  }
}

// Where the entry points differ, prompts and replies take turns.
StepPlan StepPlanner::Plan(std::span<Task* const> running) const {
  const auto is_in_prompt = [](const Task* task) { return task->length < task->prompt_size(); };
  const bool is_replies_turn =
      !traits_.entries_agree && last_entry_ == Entry::kPrefill && !std::ranges::all_of(running, is_in_prompt);
  StepPlan plan = {std::ranges::any_of(running, is_in_prompt) && !is_replies_turn ? Entry::kPrefill : Entry::kDecode};

  std::vector<Task*> decoders, readers;
  for (Task* task : running) {
    if (Takes(plan.entry, *task)) (task->is_decoding() ? decoders : readers).push_back(task);
  }
  std::ranges::sort(decoders, {}, [](const Task* task) { return std::pair(task->last_step, task->number); });
  for (Task* task : decoders) Add(plan, *task, 1);

  const bool is_paced = std::ranges::any_of(running, &Task::is_decoding);
  const int64_t beside_decoders = std::max(kRowGrain, paced_rows_ - std::ssize(plan.parts));
  AddReaders(plan, std::move(readers), is_paced ? std::min(beside_decoders, traits_.chunk) : traits_.chunk);
  return plan;
}

// A few rows cost as much as one, so only a step that is nearly full says how many there is time for.
void StepPlanner::NoteStep(const StepPlan& plan, double seconds) {
  last_entry_ = plan.entry;
  int64_t rows = 0;
  for (const StepPart& part : plan.parts) rows += part.rows;
  if (plan.reading_rows == 0 || (2 * rows < paced_rows_ && seconds <= pace_)) return;
  const double in_time = std::min(static_cast<double>(rows) * pace_ / seconds, static_cast<double>(2 * paced_rows_));
  paced_rows_ = std::max(kRowGrain, static_cast<int64_t>(in_time) / kRowGrain * kRowGrain);
}

}  // namespace gemcut
