// Gives tasks the slots that hold their LoRA adapters. An adapter stays in its slot until another needs that.
#pragma once

#include "runtime/scheduler/job.h"

namespace gemcut {

class AdapterAllocator {
 public:
  explicit AdapterAllocator(BatchModel& model) : model_(model), slots_(model.traits().adapter_slots) {}

  // Sets the task's slot, and loads its adapter there if need be. False if the running tasks use every slot.
  absl::StatusOr<bool> Admit(Task& task, std::span<Task* const> running);

 private:
  struct Slot {
    std::shared_ptr<const Adapter> adapter;
    int64_t last_used = 0;
  };

  BatchModel& model_;
  std::vector<Slot> slots_;  // The first is the model's own, and is never given out.
  int64_t clock_ = 0;
};

}  // namespace gemcut
