// The prefix cache's second tier: it saves a task's full pages in a PageStore, and restores them for a later task.
#pragma once

#include "runtime/kv/page_store.h"
#include "runtime/scheduler/job.h"

namespace gemcut {

// A page's key is a hash of the model, the task's scope and all the tokens and spans up to the page's end.
class DiskCache {
 public:
  DiskCache(BatchModel& model, std::shared_ptr<PageStore> store);

  // Must come first for each task that a sequence takes.
  void Begin(const Task& task);

  // As PrefixCache::Attach would match the task's first `length` tokens, going by which files exist.
  PrefixCache::Match Find(const Task& task, int64_t length);

  // Loads one pool's page for the task into `page`. False if its file has gone or was damaged.
  absl::StatusOr<bool> Restore(const Task& task, const KvPages& pool, int64_t index, int32_t page);

  // Saves the full pages that the task holds of its first `length` tokens. While the disk is behind, this leaves them
  // for later, unless it `must` not.
  void Save(const Task& task, int64_t length, bool must);

  // Ranks those pages as just used, and saves any that have gone.
  void Renew(const Task& task, int64_t length);

 private:
  struct Sequence {
    PageStore::Digest tenant;
    std::vector<PageStore::Digest> chain;  // The scope's hash, and then each page's.
    std::vector<int64_t> saved;            // By pool, the pages before this need no saving.
    PageStore::Rank began;
  };

  PageStore::Name NameOf(const Task& task, const KvPages& pool, int64_t index);

  BatchModel& model_;
  std::shared_ptr<PageStore> store_;
  std::span<KvPages> pools_;
  std::string identity_;
  std::vector<Sequence> sequences_;
};

}  // namespace gemcut
