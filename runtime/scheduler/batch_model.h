// What a scheduler needs of a model: steps over many sequences. The scheduler allocates their pages.
#pragma once

#include <functional>
#include <span>

#include "runtime/artifact/adapter.h"
#include "runtime/artifact/batch.h"
#include "runtime/executor/model.h"
#include "runtime/kv/kv_cache.h"
#include "runtime/kv/kv_pages.h"
#include "runtime/platform/ticket_lock.h"
#include "runtime/speculative/drafter.h"
#include "runtime/towers/towers.h"

namespace gemcut {

// Runs more of a step for about that long, and returns whether it is complete.
using SlowStep = std::function<absl::StatusOr<bool>(double seconds)>;

// Not thread-safe.
class BatchModel {
 public:
  struct Traits {
    int64_t vocab_size, context_size;
    int32_t sequences;
    int64_t chunk;              // The most rows of one sequence in a step.
    bool entries_agree;         // Whether either entry point may run any row.
    int64_t longest_block = 0;  // An unsplittable span may have this many rows, even if a chunk has fewer.
    bool has_slow_steps = false;
    int64_t adapter_slots = 1;  // With the model's own, which is the first.

    int64_t most_rows() const { return std::max(chunk, longest_block); }
  };
  using Logits = std::span<const LogitsRow>;  // For each wanted row, valid until the next step or draft.

  virtual ~BatchModel() = default;
  virtual Traits traits() const = 0;
  virtual Placement placement() const { return {}; }
  virtual CacheBytes cache_bytes() const { return {}; }

  // One for each size of window. Each has room for one sequence to fill its context. A bounded pool has a page more.
  virtual std::span<KvPages> pools() = 0;
  virtual absl::Status CopyPage(const KvPages& pool, int32_t from, int32_t to) = 0;

  // Only a prefix cache on disk needs these four. Models of one identity give the same tokens the same pages.
  virtual std::string PageIdentity() const { Bug("its pages cannot be saved"); }
  virtual size_t PageBytes(const KvPages& /*pool*/) const { Bug("its pages cannot be saved"); }
  virtual absl::Status ExportPage(const KvPages& /*pool*/, int32_t /*page*/, std::span<std::byte> /*bytes*/) {
    Bug("its pages cannot be saved");
  }
  virtual absl::Status ImportPage(const KvPages& /*pool*/, int32_t /*page*/, Bytes /*bytes*/) {
    Bug("its pages cannot be saved");
  }

  // Whether a step's buffers fit in memory. `length` is its highest position plus one. One row is assumed to fit.
  virtual bool Fits(EntryKind entry, int64_t rows, int64_t wanted, int64_t length) const = 0;

  // Every row's position must have its pages. Unavailable means that the device is lost.
  virtual absl::StatusOr<Logits> Run(EntryKind entry, const Batch& batch) = 0;

  // Only if the traits say so: begins a step of `prefill` that wants no logits, and that runs in slices, with steps of
  // other sequences between them.
  virtual SlowStep BeginSlowStep(const Batch& /*batch*/) { return nullptr; }

  // Only if the traits have room: puts a LoRA adapter in a slot that no row is using.
  virtual absl::Status LoadAdapter(int32_t /*slot*/, const Adapter& /*adapter*/) { Bug("it has no slots"); }

  // Null if the model takes only text. Unlike the rest, they may be used from another thread.
  virtual Towers* towers() { return nullptr; }

  // What whoever runs a step must hold, or null if nothing else uses the model's threads.
  virtual TicketLock* turns() { return nullptr; }

  // Null if the model has no assistant. The model must outlive the drafter.
  virtual std::unique_ptr<Drafter> StartAssistant(int32_t /*sequence*/) { return nullptr; }
  // Tells an assistant how many tokens of its sequence remain valid.
  virtual void NoteLength(int32_t /*sequence*/, int64_t /*length*/) {}
};

}  // namespace gemcut
