#include "runtime/scheduler/disk_cache.h"

#include "runtime/media/sha256.h"

namespace gemcut {
namespace {

std::string_view TextOf(const PageStore::Digest& digest) { return AsText(std::as_bytes(std::span(digest))); }

// A prefix is of no use without its first global pages, or without its last sliding ones, so those go last.
PageStore::Rank RankOf(PageStore::Rank used, const KvPages& pool, int64_t index) {
  const std::chrono::microseconds offset(index);
  return pool.window() == 0 ? used - offset : used - std::chrono::milliseconds(100) + offset;
}

}  // namespace

DiskCache::DiskCache(BatchModel& model, std::shared_ptr<PageStore> store)
    : model_(model),
      store_(std::move(store)),
      pools_(model.pools()),
      identity_(model.PageIdentity()),
      sequences_(model.traits().sequences) {}

void DiskCache::Begin(const Task& task) {
  sequences_[task.sequence] = {.tenant = Sha256Digest(Cat("tenant ", task.job.owner.tenant)),
                               .chain = {Sha256Digest(Cat(identity_.size(), ":", identity_, task.scope))},
                               .saved = std::vector<int64_t>(pools_.size()),
                               .began = std::chrono::file_clock::now()};
}

PageStore::Name DiskCache::NameOf(const Task& task, const KvPages& pool, int64_t index) {
  Sequence& sequence = sequences_[task.sequence];
  for (int64_t page = std::ssize(sequence.chain) - 1; page <= index; ++page) {
    const std::vector<int32_t> key = PageKey(task.input(), page * pool.page_tokens(), (page + 1) * pool.page_tokens());
    sequence.chain.push_back(Sha256Digest(Cat(TextOf(sequence.chain.back()), AsText(std::as_bytes(std::span(key))))));
  }
  return {sequence.tenant, Sha256Digest(Cat(TextOf(sequence.chain[index + 1]), "window ", pool.window()))};
}

PrefixCache::Match DiskCache::Find(const Task& task, int64_t length) {
  const int64_t page_tokens = pools_.front().page_tokens();
  PrefixCache::Match match;
  std::vector<int64_t> last_missing(pools_.size(), -1);
  for (int64_t index = 0; index < length / page_tokens; ++index) {
    const int64_t end = (index + 1) * page_tokens;
    bool can_resume = task.input().CutAtOrBefore(end) == end;
    for (size_t number = 0; number < pools_.size(); ++number) {
      const KvPages& pool = pools_[number];
      if (store_->Has(NameOf(task, pool, index))) {
        match.shared = end;
      } else if (pool.window() == 0) {
        return match;
      } else {
        last_missing[number] = index;
      }
      can_resume &= last_missing[number] < pool.FirstSeenAt(end);
    }
    if (can_resume) match.resumed = end;
  }
  return match;
}

absl::StatusOr<bool> DiskCache::Restore(const Task& task, const KvPages& pool, int64_t index, int32_t page) {
  const std::optional<std::string> bytes = store_->Read(NameOf(task, pool, index), model_.PageBytes(pool));
  if (bytes) RETURN_IF_ERROR(model_.ImportPage(pool, page, AsBytes(*bytes)));
  return bytes.has_value();
}

void DiskCache::Save(const Task& task, int64_t length, bool must) {
  Sequence& sequence = sequences_[task.sequence];
  for (size_t number = 0; number < pools_.size(); ++number) {
    const KvPages& pool = pools_[number];
    for (int64_t& index = sequence.saved[number]; index < length / pool.page_tokens(); ++index) {
      const int32_t page = pool.pages_of(task.sequence)[index];
      if (page == KvPages::kNoPage) continue;
      const PageStore::Name name = NameOf(task, pool, index);
      const PageStore::Rank rank = RankOf(sequence.began, pool, index);
      if (store_->Touch(name, rank)) continue;
      if (!must && store_->is_behind()) break;
      std::string bytes(model_.PageBytes(pool), '\0');
      // A device that is lost fails the next step too.
      if (!model_.ExportPage(pool, page, std::as_writable_bytes(std::span(bytes))).ok()) return;
      store_->Write(name, std::move(bytes), rank);
    }
  }
}

void DiskCache::Renew(const Task& task, int64_t length) {
  Sequence& sequence = sequences_[task.sequence];
  std::ranges::fill(sequence.saved, 0);
  sequence.began = std::chrono::file_clock::now();
  Save(task, length, /*must=*/true);
}

}  // namespace gemcut
