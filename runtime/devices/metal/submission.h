// Commands that are encoded afresh for each run, as Metal's command buffers run only once.
//
// Dispatches are concurrent within an encoder, but for our barriers. Metal orders one encoder after another by itself,
// from the buffers that they bind.
#pragma once

#include "runtime/devices/metal/api.h"
#include "runtime/devices/metal/pipelines.h"

namespace gemcut::metal {

class Buffer : public GpuBuffer {
 public:
  explicit Buffer(Owned handle) : handle_(std::move(handle)) {}
  static Id HandleOf(const GpuRange& range) { return static_cast<const Buffer*>(range.buffer)->handle_.get(); }

  std::byte* mapped() const override { return static_cast<std::byte*>(buffer::kContents(handle_.get())); }

 private:
  Owned handle_;
};

struct Queue {
  Owned handle;
  std::string label;  // Of its GPU.
  absl::Status failure = {};
};

class Submission : public GpuSubmission {
 public:
  static absl::StatusOr<std::unique_ptr<GpuSubmission>> Record(Queue& queue, Pipelines& pipelines,
                                                               std::span<const GpuCommand> commands);

  absl::Status Start() override;
  // The system ends commands that take too long.
  absl::Status Finish() override;

 private:
  explicit Submission(Queue& queue) : queue_(queue) {}

  Queue& queue_;
  std::vector<std::pair<GpuCommand, Id>> commands_;  // With a launch's pipeline.
  Owned running_;
};

}  // namespace gemcut::metal
