// What a scheduler needs of a model: steps over many sequences, whose pages it hands out itself.
#pragma once

#include <span>

#include "runtime/artifact/batch.h"
#include "runtime/executor/model.h"
#include "runtime/kv/kv_pages.h"
#include "runtime/speculative/drafter.h"

namespace gemcut {

// Not thread-safe.
class BatchModel {
 public:
  struct Traits {
    int64_t vocab_size, context_size;
    int32_t sequences;
    int64_t chunk;       // The most rows of one sequence in a step.
    bool entries_agree;  // Whether either entry point may run any row.
  };
  using Logits = std::span<const LogitsRow>;  // For each wanted row, valid until the next step or guess.

  virtual ~BatchModel() = default;
  virtual Traits traits() const = 0;
  virtual Placement placement() const { return {}; }

  // One for each kind of layer. Each has room for one sequence to fill its context, and a page more.
  virtual std::span<KvPages> pools() = 0;
  virtual absl::Status CopyPage(const KvPages& pool, int32_t from, int32_t to) = 0;

  // `length` is past the step's highest position. A step of one row is taken to fit.
  virtual bool Fits(Entry entry, int64_t rows, int64_t wanted, int64_t length) const = 0;

  // Every row's position must have its pages. Unavailable means that the device is lost.
  virtual absl::StatusOr<Logits> Run(Entry entry, const Batch& batch) = 0;

  // Null if it has no assistant. The model must outlive it.
  virtual std::unique_ptr<Drafter> StartAssistant(int32_t /*sequence*/) { return nullptr; }
  // Tells an assistant that its sequence has been cut back.
  virtual void NoteLength(int32_t /*sequence*/, int64_t /*length*/) {}
};

}  // namespace gemcut
