// Commands that are encoded afresh for each run, as Metal's command buffers run only once.
//
// Dispatches are concurrent within an encoder, but for our barriers. Metal orders one encoder after another by itself,
// from the buffers that they bind.
//
// Apple's GPUs cannot read a clock between the dispatches of an encoder, so a timestamp ends the command buffer.
#pragma once

#include "runtime/devices/metal/api.h"
#include "runtime/devices/metal/pipelines.h"
#include "runtime/devices/metal/residency.h"

namespace gemcut::metal {

class Buffer : public GpuBuffer {
 public:
  // `residency` is null on a GPU that has no residency sets.
  Buffer(Owned handle, Residency* residency);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override;

  static Id HandleOf(const GpuRange& range) { return static_cast<const Buffer*>(range.buffer)->handle_.get(); }

  std::byte* mapped() const override { return static_cast<std::byte*>(buffer::kContents(handle_.get())); }

 private:
  Owned handle_;
  Residency* residency_;
};

struct Queue {
  Owned handle;
  std::string label;  // Of its GPU.
  std::unique_ptr<Residency> residency;
  absl::Status failure = {};
  // The clock of its timestamps runs only while a command buffer does, so it leaves out the gaps between them.
  double busy_seconds = 0, last_end = 0;
};

class Submission : public GpuSubmission {
 public:
  static absl::StatusOr<std::unique_ptr<GpuSubmission>> Record(Queue& queue, Pipelines& pipelines,
                                                               std::span<const GpuCommand> commands);

  absl::Status Start() override;
  // The system ends commands that take too long.
  absl::Status Finish() override;
  absl::StatusOr<std::vector<double>> Times() override { return times_; }

 private:
  // The commands of one command buffer. A timestamp comes between each part and the next.
  struct Part {
    std::vector<std::pair<GpuCommand, Id>> commands;  // With a launch's pipeline. None if it has no work.
    Owned running;
  };

  explicit Submission(Queue& queue) : queue_(queue) {}
  void Wait(Id commands);

  Queue& queue_;
  std::vector<Part> parts_;
  std::vector<double> times_;
};

}  // namespace gemcut::metal
