#include "runtime/scheduler/page_allocator.h"

namespace gemcut {
namespace {

// A task is admitted with room for this much of its reply, so that it is not preempted at once.
constexpr int64_t kHeadroom = 64;
// A waiting task is held back to share another's prefill only if that saves at least this many tokens.
constexpr int64_t kWorthWaitingFor = 32;

int64_t MissingPages(const KvPages& pool, const Task& task, int64_t end) {
  const auto pages = pool.pages_of(task.sequence).first(CeilDiv(end, pool.page_tokens()));
  return std::ranges::count(pages.subspan(task.length / pool.page_tokens()), KvPages::kNoPage);
}

int64_t Available(const KvPages& pool) { return pool.capacity() - pool.used_pages(); }

bool SharePrefix(const Task& a, const Task& b, int64_t length) {
  const auto spans = [&](const Task& task) {
    const std::vector<PromptSpan>& all = task.input().spans;
    return std::span(all.begin(), std::ranges::lower_bound(all, length, {}, &PromptSpan::begin));
  };
  return a.scope == b.scope && std::ranges::equal(a.tokens().first(length), b.tokens().first(length)) &&
         std::ranges::equal(spans(a), spans(b));
}

}  // namespace

// If the entry points differ, the keys that `decode` wrote cannot stand in for those of a later prompt.
int64_t PageAllocator::Cacheable(const Task& task, int64_t length) const {
  if (caching_ == PrefixCaching::kOff) return 0;
  return traits_.entries_agree ? length : std::min(length, task.prompt_size());
}

bool PageAllocator::AwaitsSharedPrefix(const Task& task, std::span<Task* const> running) const {
  if (caching_ != PrefixCaching::kShared) return false;
  const int64_t reusable = Cacheable(task, std::min(task.job.max_cached_tokens, task.uncomputed()));
  return std::ranges::any_of(running, [&](const Task* other) {
    const int64_t worthwhile = other->length + kWorthWaitingFor;
    return worthwhile <= std::min(other->prompt_size(), reusable) && SharePrefix(task, *other, worthwhile);
  });
}

// A sliding layer holds at most a window and a chunk at once.
int64_t PageAllocator::PagesToCome(const KvPages& pool, const Task& task) const {
  const int64_t end = std::ssize(task.tokens()) + std::clamp<int64_t>(task.job.completion.room(), 1, kHeadroom) - 1;
  const int64_t missing = MissingPages(pool, task, end);
  if (pool.window() == 0) return missing;
  const int64_t most = CeilDiv(pool.window() + traits_.most_rows(), pool.page_tokens()) + 1;
  const int64_t held = std::ranges::count_if(pool.pages_of(task.sequence), [](int32_t page) { return page >= 0; });
  return std::clamp<int64_t>(most - held, 0, missing);
}

bool PageAllocator::HasRoom(const Task& task, int64_t copies, std::span<Task* const> running) const {
  return std::ranges::all_of(pools_, [&](const KvPages& pool) {
    int64_t needed = PagesToCome(pool, task) + copies;
    for (const Task* other : running) needed += PagesToCome(pool, *other);
    return needed <= Available(pool);
  });
}

void PageAllocator::Attach(Task& task, int64_t reusable) {
  task.match = cache_.Attach(task.sequence, task.scope, task.input(), reusable);
  task.length = task.match.resumed;
  Trim(task);
}

// Takes the task on as far as the disk's pages reach. Each page that turns out to be damaged is gone by the next try,
// unless the folder is read-only.
absl::Status PageAllocator::Restore(Task& task, int64_t reusable) {
  disk_->Begin(task);
  for (int64_t limit = reusable;;) {
    const PrefixCache::Match found = disk_->Find(task, limit);
    if (found.resumed <= task.length) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool is_whole, RestoreUpTo(task, found.resumed));
    if (is_whole) {
      restored_tokens_ += found.resumed - std::exchange(task.length, found.resumed);
      task.match = {std::max(task.match.shared, found.shared), found.resumed};
      return absl::OkStatus();
    }
    limit = found.resumed - 1;
    Free(task.sequence);
    Attach(task, reusable);
  }
}

// The pages that it takes are among those that HasRoom has counted, or else replace a window that it gives up.
absl::StatusOr<bool> PageAllocator::RestoreUpTo(const Task& task, int64_t end) {
  for (size_t number = 0; number < pools_.size(); ++number) {
    KvPages& pool = pools_[number];
    pool.Trim(task.sequence, end, 0);
    for (int64_t index = std::max(pool.FirstSeenAt(end), task.length / pool.page_tokens());
         index < end / pool.page_tokens(); ++index) {
      pool.Place(task.sequence, index, KvPages::kNoPage);  // It may be one that is filled only in part.
      if (Available(pool) == 0) return false;
      cache_.Evict(number, 1);
      pool.Allocate(task.sequence, index * pool.page_tokens());
      ASSIGN_OR_RETURN(const bool is_read, disk_->Restore(task, pool, index, pool.pages_of(task.sequence)[index]));
      if (!is_read) return false;
    }
    // Trim may have spared a partly filled page just before the window, which must not be cached as a full one.
    const int64_t partial = task.length / pool.page_tokens();
    if (partial < pool.FirstSeenAt(end)) pool.Place(task.sequence, partial, KvPages::kNoPage);
  }
  return true;
}

absl::StatusOr<bool> PageAllocator::Admit(Task& task, int32_t sequence, std::span<Task* const> running) {
  // The last token always runs, for its logits.
  const int64_t reusable = Cacheable(task, std::min(task.job.max_cached_tokens, task.uncomputed() - 1));
  task.sequence = sequence;
  Attach(task, reusable);

  const auto must_copy = [&] {
    return caching_ == PrefixCaching::kShared && task.length % pools_.front().page_tokens() != 0;
  };
  const bool has_room = HasRoom(task, must_copy() ? 1 : 0, running);
  absl::Status status = has_room && disk_ ? Restore(task, reusable) : absl::OkStatus();
  if (has_room && status.ok() && must_copy()) status = CopyOnWrite(task);
  if (!has_room || !status.ok()) {
    Free(std::exchange(task.sequence, Task::kWaiting));
    task.length = 0;
    RETURN_IF_ERROR(status);
    return false;
  }
  if (caching_ == PrefixCaching::kLatest) cache_.RemoveScope(task.scope);
  return true;
}

// The shared page stays in the cache, so it is still intact after the task has let go of it.
absl::Status PageAllocator::CopyOnWrite(const Task& task) {
  for (size_t number = 0; number < pools_.size(); ++number) {
    KvPages& pool = pools_[number];
    const int64_t index = task.length / pool.page_tokens();
    const int32_t shared = pool.pages_of(task.sequence)[index];
    cache_.Evict(number, 1);
    pool.Place(task.sequence, index, KvPages::kNoPage);
    pool.Allocate(task.sequence, task.length);
    RETURN_IF_ERROR(model_.CopyPage(pool, shared, pool.pages_of(task.sequence)[index]));
  }
  return absl::OkStatus();
}

bool PageAllocator::Allocate(const StepPlan& plan) {
  std::vector<int64_t> missing(pools_.size());
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (const StepPart& part : plan.parts) missing[pool] += MissingPages(pools_[pool], *part.task, part.end());
    if (missing[pool] > Available(pools_[pool])) return false;
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    cache_.Evict(pool, missing[pool]);
    for (const StepPart& part : plan.parts) {
      for (int64_t position = part.task->length; position < part.end(); ++position) {
        pools_[pool].Allocate(part.task->sequence, position);
      }
    }
  }
  return true;
}

void PageAllocator::AfterStep(const Task& task, int64_t old_length) {
  const int64_t page_tokens = pools_.front().page_tokens();
  const bool has_news = old_length < task.prompt_size() || old_length / page_tokens != task.length / page_tokens;
  if (caching_ == PrefixCaching::kShared && has_news) Insert(task, /*is_leaving=*/false);
  const bool has_ended_prompt = old_length < task.prompt_size() && task.length >= task.prompt_size();
  if (disk_ && has_news) disk_->Save(task, Cacheable(task, task.length), /*must=*/has_ended_prompt);
  Trim(task);
}

void PageAllocator::Release(const Task& task) {
  Insert(task, /*is_leaving=*/true);
  if (disk_) disk_->Renew(task, Cacheable(task, task.length));
  Free(task.sequence);
}

void PageAllocator::Insert(const Task& task, bool is_leaving) {
  // Another question about the same media diverges just after them.
  const int64_t after_media = task.input().media.empty() ? 0 : task.input().media.back().end;
  const auto anchors = std::to_array<int64_t>(
      {task.match.shared, task.job.resume_point, task.prompt_size(), after_media, is_leaving ? task.length : 0});
  cache_.Insert(task.sequence, task.scope, task.input(), Cacheable(task, task.length), anchors);
}

// Frees the sliding layers' pages that have left the window. Under kLatest nothing else holds a running task's pages,
// so this spares one older window too: the one at the task's resume point or, before it gets there, at its cached
// prefix's end.
void PageAllocator::Trim(const Task& task) {
  const bool holds_window = caching_ == PrefixCaching::kLatest;
  const int64_t held = task.length >= task.job.resume_point ? task.job.resume_point : task.match.resumed;
  for (KvPages& pool : pools_) {
    pool.Trim(task.sequence, task.length, holds_window ? held : 0, holds_window ? kShortRewind : 0);
  }
}

void PageAllocator::Free(int32_t sequence) {
  for (KvPages& pool : pools_) pool.Trim(sequence, 0, 0);
}

void PageAllocator::Reset() {
  cache_.Discard();
  for (KvPages& pool : pools_) {
    pool = KvPages(pool.window(), pool.page_tokens(), traits_.sequences, std::ssize(pool.pages_of(0)), pool.capacity());
  }
}

}  // namespace gemcut
