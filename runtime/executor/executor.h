// Runs one step: an entry point over a batch of rows, which may come from many sequences.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/artifact/entry_points.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/executor/model.h"
#include "runtime/executor/step_target.h"
#include "runtime/kv/kv_cache.h"

namespace gemcut {

// A batch of sequence 0 that starts at position `first`, and wants the outputs of its last `wanted` rows.
Batch ChunkAt(int64_t first, std::span<const int32_t> tokens, int64_t wanted = 1);

// Not thread-safe.
class Executor {
 public:
  static absl::StatusOr<std::unique_ptr<Executor>> Create(std::shared_ptr<const Artifact> artifact,
                                                          StepOptions options);

  // The context here may be smaller than the one asked for, if that did not fit.
  const StepOptions& options() const { return options_; }
  Placement placement() const;
  const Artifact& artifact() const { return *artifact_; }
  const schema::Target& target() const { return *target_; }
  KvCache& cache() { return cache_; }
  GpuRunner* gpu() { return gpu_.get(); }  // Null on the CPU.

  // Finds the first entry point of a kind. One of the kind Custom is found by its name.
  absl::StatusOr<const schema::EntryPoint*> FindEntry(EntryKind kind) const;
  absl::StatusOr<const schema::EntryPoint*> FindEntry(std::string_view name) const;

  // Whether a step's buffers fit the memory budget. `length` is its highest position plus one.
  bool Fits(const schema::EntryPoint& entry, int64_t rows, int64_t wanted, int64_t length) const;

  // How many to take in one step of the `rows` that follow `length` tokens. The last `wanted` of them are wanted.
  int64_t RowsThatFit(const schema::EntryPoint& entry, int64_t rows, int64_t wanted, int64_t length) const;

  // Returns the first output as f32 [wanted][width], which is valid until the next step. If the batch sets `top_k`,
  // only Logits() has that output. Ctrl-C stops a step between dispatches or submissions.
  absl::StatusOr<float*> Run(const schema::EntryPoint& entry, const Batch& batch);

  // A step that wants no outputs. It has its own buffers, so steps of other sequences may run between its dispatches.
  struct SlowStep {
    Batch batch;
    std::unique_ptr<Pages> arena = {};
    uint32_t dispatches_done = 0;
  };
  // Runs its next dispatches for about that long, and returns whether it is complete. Only without a GPU.
  absl::StatusOr<bool> Continue(const schema::EntryPoint& entry, SlowStep& step, double seconds);

  // The model's logits for each wanted row of the last step, unchecked, and valid until the next.
  std::span<const LogitsRow> Logits(const schema::EntryPoint& entry, int64_t wanted);

  // Empties the caches, and gives back the memory of steps. A GPU's caches stay allocated.
  absl::Status FreeScratch();

  // Copies a page in every cache that has this window.
  absl::Status CopyPage(int64_t window, int32_t from, int32_t to);

  // These read and write that page of every such cache in turn, as its device lays it out.
  absl::Status ExportPage(int64_t window, int32_t page, std::span<std::byte> bytes);
  absl::Status ImportPage(int64_t window, int32_t page, Bytes bytes);

  // Fills in a slot with a LoRA adapter, or with zeros for null.
  absl::Status LoadAdapter(int64_t slot, const Adapter* adapter);

  // Returns an output of the last step as f32 [wanted][width], or null if the entry point has none of that name.
  const float* Output(const schema::EntryPoint& entry, std::string_view name) const;

  // From now on, each step notes the seconds of its dispatches, in order.
  absl::Status StartTiming();
  std::span<const double> seconds() const { return seconds_; }

  // These let the caller run a step one dispatch at a time, and read or change the buffers in between.
  absl::StatusOr<StepSizes> Begin(const schema::EntryPoint& entry, const Batch& batch);
  absl::Status RunAlone(const schema::EntryPoint& entry, const Batch& batch, const schema::Dispatch& dispatch);
  // As in GpuRunner.
  absl::StatusOr<double> TimeAlone(const schema::EntryPoint& entry, const Batch& batch,
                                   const schema::Dispatch& dispatch, std::span<const schema::Dispatch* const> layers,
                                   int64_t count);
  std::byte* buffer(uint32_t number) { return buffers_[number]; }

  // The page of sequence 0 that holds `position`, as its device lays it out.
  absl::StatusOr<Bytes> ReadPage(uint32_t cache, int64_t position);

  // Whether the dispatch runs on cooperative matrices of f16 in such a step.
  bool RoundsToHalves(const schema::Dispatch& dispatch, const StepSizes& step) const;
  bool IsOnGpu(uint32_t cache) const { return gpu_ && gpu_->HasCache(cache); }

 private:
  struct BoundStep {
    const schema::EntryPoint& entry;
    StepSizes sizes;
    std::vector<Bytes> inputs;  // These point into the batch.
  };

  Executor() = default;
  absl::Status ResetCache();
  absl::Status MapWeights();
  absl::StatusOr<std::span<std::byte>> HostPage(uint32_t cache, int32_t page);
  StepSizes SizesOf(int64_t rows, int64_t wanted, int64_t length) const;
  absl::Status BindZeros(const schema::EntryPoint& entry, int64_t rows, std::span<Bytes> inputs);
  absl::StatusOr<BoundStep> Bind(const schema::EntryPoint& entry, const Batch& batch);
  absl::Status PlaceBuffers(const schema::EntryPoint& entry, const StepSizes& step, std::unique_ptr<Pages>& arena);
  const void* Resolve(const schema::Binding& binding, std::span<const Bytes> inputs) const;
  absl::Status RunDispatches(const schema::EntryPoint& entry, const Batch& batch);
  absl::Status RunOnCpu(const schema::Dispatch& dispatch, const BoundStep& step);
  absl::Status RunWithGpu(const BoundStep& step, absl::FunctionRef<absl::Status(const GpuRunner::Step&)> run,
                          int32_t top_k = 0);

  std::shared_ptr<const Artifact> artifact_;
  StepOptions options_ = {};
  const schema::Target* target_ = nullptr;
  std::unique_ptr<CpuDevice> cpu_;  // One of these two may be null.
  std::unique_ptr<GpuRunner> gpu_;
  KvCache cache_;
  std::vector<Bytes> weights_;
  std::unique_ptr<Pages> generated_;                  // Holds the weights, if they are random.
  std::map<uint32_t, std::unique_ptr<Pages>> slots_;  // The CPU's stacks for adapters, by weight.
  std::unique_ptr<Pages> arena_, zeros_;
  std::vector<std::byte*> buffers_;
  std::vector<void*> bindings_;
  bool has_only_top_k_ = false;  // Of the last step.
  std::vector<LogitsRow> logits_;
  std::vector<int32_t> top_k_ids_;
  std::vector<float> top_k_logits_;
  bool is_timing_ = false;
  std::vector<double> seconds_;
};

}  // namespace gemcut
