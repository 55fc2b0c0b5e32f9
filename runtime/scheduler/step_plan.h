// Chooses the rows of a step: one for each sequence that is decoding, and as much of the prompts as there is time for.
#pragma once

#include "runtime/scheduler/batch_model.h"
#include "runtime/scheduler/job.h"

namespace gemcut {

struct StepPart {
  Task* task;
  int64_t rows;  // Of its own tokens.
  std::vector<int32_t> guesses = {};

  int64_t end() const { return task->length + rows + std::ssize(guesses); }
  int64_t wanted() const { return rows == task->unread() ? 1 + std::ssize(guesses) : 0; }
};

struct StepPlan {
  Entry entry = Entry::kDecode;
  std::vector<StepPart> parts = {};
  int64_t reading_rows = 0;  // Those of tasks that are not decoding.

  bool Fits(const BatchModel& model) const;
  Batch ToBatch() const;
};

class StepPlanner {
 public:
  // While anyone waits for a next token, a step should take at most `pace` seconds.
  StepPlanner(const BatchModel& model, double pace) : model_(model), traits_(model.traits()), pace_(pace) {}

  // `running` is in the order of arrival, and not empty. The plan has no guesses.
  StepPlan Plan(std::span<Task* const> running) const;

  void NoteStep(const StepPlan& plan, double seconds);

 private:
  bool Takes(Entry entry, const Task& task) const;
  void Add(StepPlan& plan, Task& task, int64_t rows) const;
  void AddReaders(StepPlan& plan, std::vector<Task*> readers, int64_t budget) const;

  const BatchModel& model_;
  BatchModel::Traits traits_;
  double pace_;
  int64_t paced_rows_ = 32;
  Entry last_entry_ = Entry::kDecode;
};

}  // namespace gemcut
