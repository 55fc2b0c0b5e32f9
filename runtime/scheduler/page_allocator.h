// Gives tasks their KV pages, from every pool at once and through the prefix cache.
#pragma once

#include "runtime/kv/prefix_cache.h"
#include "runtime/scheduler/disk_cache.h"
#include "runtime/scheduler/step_plan.h"

namespace gemcut {

enum class PrefixCaching {
  kOff,
  // Keeps every sequence until a pool runs short, and lets running ones share pages. The model needs a bounded pool.
  kShared,
  // Keeps only the last sequence of each scope, with the sliding windows at its end and at its resume point. The next
  // job takes those pages over, so a chat needs no more memory than its longest turn.
  kLatest,
};

class PageAllocator {
 public:
  // `store` may be null.
  PageAllocator(BatchModel& model, PrefixCaching caching, std::shared_ptr<PageStore> store)
      : model_(model), traits_(model.traits()), caching_(caching), pools_(model.pools()), cache_(pools_) {
    if (store) disk_.emplace(model, std::move(store));
  }

  int64_t restored_tokens() const { return restored_tokens_; }

  // Whether a running task is about to cache enough of a waiting one's prompt that the wait will pay.
  bool AwaitsSharedPrefix(const Task& task, std::span<Task* const> running) const;

  // Starts a task on an empty sequence from its cached prefix, if every pool has room for it and for the running tasks
  // to grow. Otherwise it takes no page, and returns false.
  absl::StatusOr<bool> Admit(Task& task, int32_t sequence, std::span<Task* const> running);

  // Gives the rows of a step their pages, in every pool or in none.
  bool Allocate(const StepPlan& plan);

  // Frees the pages that a task no longer needs, after a step that took it on from `old_length`.
  void AfterStep(const Task& task, int64_t old_length);

  // Moves a task's pages to the prefix cache, or frees them.
  void Release(const Task& task);

  // Frees every page, whatever state an exception has left the pools in.
  void Reset();

 private:
  int64_t Cacheable(const Task& task, int64_t length) const;
  int64_t PagesToCome(const KvPages& pool, const Task& task) const;
  bool HasRoom(const Task& task, int64_t copies, std::span<Task* const> running) const;
  void Attach(Task& task, int64_t reusable);
  absl::Status Restore(Task& task, int64_t reusable);
  absl::StatusOr<bool> RestoreUpTo(const Task& task, int64_t end);
  absl::Status CopyOnWrite(const Task& task);
  void Insert(const Task& task, bool is_leaving);
  void Trim(const Task& task);
  void Free(int32_t sequence);

  BatchModel& model_;
  BatchModel::Traits traits_;
  PrefixCaching caching_;
  std::span<KvPages> pools_;
  PrefixCache cache_;
  std::optional<DiskCache> disk_;
  int64_t restored_tokens_ = 0;
};

}  // namespace gemcut
