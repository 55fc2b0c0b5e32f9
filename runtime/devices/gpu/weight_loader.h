// Gives the bytes of a target's weights as its shaders read them, whatever the artifact stores.
#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

// The artifact and the pool must outlive it.
class WeightLoader {
 public:
  static absl::StatusOr<WeightLoader> Create(const Artifact& artifact, const schema::Target& target, ThreadPool& pool);

  // Copies, generates or repacks the weight's bytes from `offset` on. It never reads `out`.
  void Read(const schema::Weight& weight, int64_t offset, std::span<std::byte> out) const;

 private:
  WeightLoader(const Artifact& artifact, ThreadPool& pool) : artifact_(&artifact), pool_(&pool) {}
  void Repack(const schema::Weight& weight, int64_t offset, std::span<std::byte> out) const;

  const Artifact* artifact_;
  ThreadPool* pool_;
  std::unique_ptr<Pages> image_;
  std::vector<const std::byte*> kernels_;  // Each is a KernelFunction.
};

}  // namespace gemcut
