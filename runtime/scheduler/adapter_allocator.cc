#include "runtime/scheduler/adapter_allocator.h"

namespace gemcut {

absl::StatusOr<bool> AdapterAllocator::Admit(Task& task, std::span<Task* const> running) {
  const std::shared_ptr<const Adapter>& adapter = task.job.adapter;
  if (!adapter) return true;
  GEMCUT_CHECK(slots_.size() > 1);
  const auto rank = [&](int32_t slot) { return slots_[slot].adapter == adapter ? -1 : slots_[slot].last_used; };
  int32_t chosen = 0;
  for (int32_t slot = 1; slot < std::ssize(slots_); ++slot) {
    const bool is_usable =
        slots_[slot].adapter == adapter || std::ranges::count(running, slot, &Task::adapter_slot) == 0;
    if (is_usable && (chosen == 0 || rank(slot) < rank(chosen))) chosen = slot;
  }
  if (chosen == 0) return false;
  if (slots_[chosen].adapter != adapter) {
    slots_[chosen] = {};  // A load that fails leaves parts of two adapters.
    RETURN_IF_ERROR(model_.LoadAdapter(chosen, *adapter));
  }
  slots_[chosen] = {adapter, ++clock_};
  task.adapter_slot = chosen;
  return true;
}

}  // namespace gemcut
