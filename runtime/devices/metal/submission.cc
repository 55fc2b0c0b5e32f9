#include "runtime/devices/metal/submission.h"

#include "runtime/platform/options.h"

namespace gemcut::metal {
namespace {

// Keeps one encoder open, of the kind that the last command needed.
class Encoder {
 public:
  explicit Encoder(Id commands) : commands_(commands) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { End(); }

  void Add(const GpuLaunch& launch, Id pipeline) {
    if (!computes_) {
      End();
      open_ = commands::kCompute(commands_, kDispatchTypeConcurrent);
      computes_ = true;
    }
    if (std::exchange(needs_barrier_, false)) compute::kBarrier(open_, kBarrierScopeBuffers);
    compute::kSetPipeline(open_, pipeline);
    for (size_t i = 0; i < launch.bindings.size(); ++i) {
      compute::kSetBuffer(open_, Buffer::HandleOf(launch.bindings[i]), launch.bindings[i].offset, i);
    }
    compute::kSetBytes(open_, &launch.constants, sizeof launch.constants, kMetalConstantsIndex);
    compute::kDispatch(open_, {static_cast<uint64_t>(launch.blocks), static_cast<uint64_t>(launch.items), 1},
                       {launch.shader->threads(), 1, 1});
  }

  void Add(const GpuCopy& copy, Id /*pipeline*/) {
    if (computes_ || needs_barrier_) End();
    if (open_ == nullptr) open_ = commands::kBlit(commands_);
    blit::kCopy(open_, Buffer::HandleOf(copy.from), copy.from.offset, Buffer::HandleOf(copy.to), copy.to.offset,
                copy.from.size);
  }

  void Add(const GpuBarrier& /*barrier*/, Id /*pipeline*/) { needs_barrier_ = open_ != nullptr; }
  static void Add(const GpuTimestamp& /*timestamp*/, Id /*pipeline*/) { Bug("a timestamp is inside a part"); }

 private:
  void End() {
    if (open_ != nullptr) encoder::kEnd(std::exchange(open_, nullptr));
    computes_ = needs_barrier_ = false;
  }

  Id commands_;
  Id open_ = nullptr;
  bool computes_ = false, needs_barrier_ = false;
};

}  // namespace

Buffer::Buffer(Owned handle, Residency* residency) : handle_(std::move(handle)), residency_(residency) {
  if (residency_ != nullptr) residency_->Add(handle_.get());
}

Buffer::~Buffer() {
  if (residency_ != nullptr) residency_->Remove(handle_.get());
}

absl::StatusOr<std::unique_ptr<GpuSubmission>> Submission::Record(Queue& queue, Pipelines& pipelines,
                                                                  std::span<const GpuCommand> commands) {
  std::unique_ptr<Submission> made(new Submission(queue));
  Part* part = &made->parts_.emplace_back();
  for (const GpuCommand& command : commands) {
    if (std::holds_alternative<GpuTimestamp>(command)) {
      part = &made->parts_.emplace_back();
    } else if (const auto* launch = std::get_if<GpuLaunch>(&command)) {
      ASSIGN_OR_RETURN(Id pipeline, pipelines.Get(*launch->shader));
      part->commands.emplace_back(command, pipeline);
    } else if (!part->commands.empty() || !std::holds_alternative<GpuBarrier>(command)) {
      part->commands.emplace_back(command, nullptr);
    }
  }
  return made;
}

// Each part is committed before the next is made, since a queue makes the host wait once 64 are incomplete.
absl::Status Submission::Start() {
  RETURN_IF_ERROR(queue_.failure);
  for (Part& part : parts_) {
    if (part.commands.empty()) continue;
    const Pool pool;
    part.running = Owned(object::kRetain(queue::kCommands(queue_.handle.get())));
    if (part.running.get() == nullptr) {
      Finish().IgnoreError();  // The earlier parts use buffers that the caller may now free.
      return absl::UnavailableError(Cat(queue_.label, " failed to start a step; run again, or ", UseCpuRemedy()));
    }
    {
      Encoder encoder(part.running.get());
      for (const auto& entry : part.commands)
        std::visit([&](const auto& kind) { encoder.Add(kind, entry.second); }, entry.first);
    }
    commands::kCommit(part.running.get());
  }
  return absl::OkStatus();
}

// Command buffers may overlap, and then the time that they share goes to the first.
void Submission::Wait(Id commands) {
  commands::kWait(commands);
  if (commands::kStatus(commands) != kCommandBufferStatusCompleted) {
    return queue_.failure.Update(absl::UnavailableError(
        Cat("a step failed on ", queue_.label, ": ", Description(commands::kError(commands)),
            "; run again, and if it recurs, lower ", OptionName(Option::kContextSize), " or ", UseCpuRemedy())));
  }
  const double start = std::max(commands::kStartTime(commands), queue_.last_end);
  queue_.last_end = std::max(commands::kEndTime(commands), start);
  queue_.busy_seconds += queue_.last_end - start;
  if (queue_.residency != nullptr) queue_.residency->NoteStep();
}

absl::Status Submission::Finish() {
  const Pool pool;
  times_.clear();
  for (Part& part : parts_) {
    if (const Owned done = std::move(part.running); done.get() != nullptr) Wait(done.get());
    if (&part != &parts_.back()) times_.push_back(queue_.busy_seconds);
  }
  return queue_.failure;
}

}  // namespace gemcut::metal
