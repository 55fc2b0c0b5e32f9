// Runs one step: an entry point over a batch of rows, which may come from many sequences.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/engine/kv_cache.h"

namespace gemcut {

// The rows of a sequence are consecutive positions, in order, that follow what its cache holds.
struct Batch {
  std::vector<int32_t> tokens, positions, sequences;
  std::vector<int32_t> wanted;  // The rows whose logits are needed.
  // For `draft`, whose rows add nothing to the cache: see schema::Input.
  std::vector<float> states = {};
  std::vector<int32_t> rotary_positions = {};
};

// Not thread-safe.
class Stepper {
 public:
  struct Options {
    std::shared_ptr<ThreadPool> pool;
    int64_t sequences;
    int64_t context_size;
  };
  static absl::StatusOr<std::unique_ptr<Stepper>> Create(std::shared_ptr<const Artifact> artifact,
                                                         const Options& options);

  KvCache& cache() { return cache_; }
  absl::StatusOr<const schema::EntryPoint*> FindEntry(std::string_view name) const;

  // The memory that a step's intermediate values take, where `length` is past its highest position.
  int64_t BufferBytes(const schema::EntryPoint& entry, int64_t rows, int64_t wanted, int64_t length) const;

  // Returns f32 [wanted][vocabulary], valid until the next step. Ctrl-C stops it between dispatches.
  absl::StatusOr<float*> Run(const schema::EntryPoint& entry, const Batch& batch);

  // Another result of the last step, by the number of its buffer.
  const float* Result(uint32_t buffer) const { return reinterpret_cast<const float*>(buffers_[buffer]); }

 private:
  Stepper() = default;
  StepSizes SizesOf(int64_t rows, int64_t wanted, int64_t length) const;
  absl::Status PlaceBuffers(const schema::EntryPoint& entry, const StepSizes& step);
  const void* Resolve(const schema::Binding& binding, const Batch& batch) const;

  std::shared_ptr<const Artifact> artifact_;
  const schema::Target* target_ = nullptr;
  std::unique_ptr<CpuDevice> device_;
  KvCache cache_;
  std::vector<Bytes> weights_;
  std::unique_ptr<Pages> arena_;
  std::vector<std::byte*> buffers_;
};

}  // namespace gemcut
