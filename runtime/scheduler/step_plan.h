// Chooses the rows of a step: one for each task that is decoding, and as large a chunk of prefill as there is time for.
#pragma once

#include "runtime/scheduler/batch_model.h"
#include "runtime/scheduler/job.h"

namespace gemcut {

struct StepPart {
  Task* task;
  int64_t rows;  // Of the task's own tokens, which the drafts follow.
  std::vector<int32_t> drafts = {};

  int64_t end() const { return task->length + rows + std::ssize(drafts); }
  // Its last rows are wanted: those that score the prompt, and then those to sample from.
  int64_t scored() const { return task->job.completion.UnscoredRows(task->length + rows); }
  int64_t wanted() const { return scored() + (rows == task->uncomputed() ? 1 + std::ssize(drafts) : 0); }
};

struct StepPlan {
  EntryKind entry = EntryKind::Decode;
  std::vector<StepPart> parts = {};
  int64_t prefill_rows = 0;  // The rows of tasks that are not decoding.
  // Whether the last part is an unsplittable span that is too slow for the pace. It runs apart, a slice at a time.
  bool ends_with_slow_part = false;

  bool Fits(const BatchModel& model) const;
  Batch ToBatch() const;
};

class StepPlanner {
 public:
  // While any task is decoding, a step should take at most `pace` seconds.
  StepPlanner(const BatchModel& model, double pace) : model_(model), traits_(model.traits()), pace_(pace) {}

  // Refuses a prompt whose spans are out of order, or that has an unsplittable span too long for a step.
  absl::Status CheckSpans(const Task& task) const;

  // `running` is in the order of arrival, and not empty. A task that is at a medium has its soft tokens. The plan
  // has no drafts, and cuts no unsplittable span.
  StepPlan Plan(std::span<Task* const> running) const;

  void NoteStep(const StepPlan& plan, double seconds);

 private:
  std::optional<StepPart> SlowPart(std::span<Task* const> running) const;
  void AddDecodes(StepPlan& plan, std::vector<Task*> decoding) const;
  bool Takes(EntryKind entry, const Task& task) const;
  void Add(StepPlan& plan, Task& task, int64_t rows) const;
  void AddPrefills(StepPlan& plan, std::vector<Task*> prefilling, int64_t budget) const;

  const BatchModel& model_;
  BatchModel::Traits traits_;
  double pace_;
  int64_t paced_rows_ = 32;  // How many rows fit in `pace_` seconds, as last measured.
  EntryKind last_entry_ = EntryKind::Decode;
};

}  // namespace gemcut
