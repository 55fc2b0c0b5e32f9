// The keys and values of every layer, in pages that take memory only once they are used.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/kv/kv_pages.h"
#include "runtime/platform/memory.h"

namespace gemcut {

// The memory of keys and values. It counts every page that has been written, since a freed page stays resident until it
// is used again.
struct CacheBytes {
  int64_t global = 0;
  int64_t sliding = 0;
};

class KvCache {
 public:
  // `capacity` gives the size in pages of the pool for a window, as KvPages takes it.
  static absl::StatusOr<KvCache> Create(const schema::Target& target, int64_t sequences, int64_t context_size,
                                        absl::FunctionRef<int64_t(int64_t window)> capacity);

  int64_t pages_per_sequence() const { return pages_per_sequence_; }
  // Makes usable the storage of every page that has been allocated so far.
  absl::Status Commit(size_t layer);
  std::byte* storage(size_t layer) const { return layers_[layer].storage->data(); }
  const KvPages& pages(int64_t window) const { return *std::ranges::find(pools_, window, &KvPages::window); }
  std::span<KvPages> pools() { return pools_; }
  CacheBytes touched() const;

  // As in KvPages, for every pool.
  bool CanResumeAt(int64_t sequence, int64_t position) const;
  void Trim(int64_t sequence, int64_t length, int64_t resume_point, int64_t slack = 0);

 private:
  struct Layer {
    int64_t window;
    int64_t page_bytes;
    std::unique_ptr<Pages> storage;
  };

  int64_t pages_per_sequence_ = 0;
  std::vector<Layer> layers_;
  std::vector<KvPages> pools_;
};

}  // namespace gemcut
