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
  static void Add(const GpuTimestamp& /*timestamp*/, Id /*pipeline*/) { Bug("this GPU has no clock"); }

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

absl::StatusOr<std::unique_ptr<GpuSubmission>> Submission::Record(Queue& queue, Pipelines& pipelines,
                                                                  std::span<const GpuCommand> commands) {
  std::unique_ptr<Submission> made(new Submission(queue));
  for (const GpuCommand& command : commands) {
    Id& pipeline = made->commands_.emplace_back(command, nullptr).second;
    if (const auto* launch = std::get_if<GpuLaunch>(&command)) {
      ASSIGN_OR_RETURN(pipeline, pipelines.Get(*launch->shader));
    }
  }
  return made;
}

absl::Status Submission::Start() {
  RETURN_IF_ERROR(queue_.failure);
  const Pool pool;
  running_ = Owned(object::kRetain(queue::kCommands(queue_.handle.get())));
  if (running_.get() == nullptr)
    return absl::UnavailableError(Cat(queue_.label, " failed to start a step; run again, or ", UseCpuRemedy()));
  {
    Encoder encoder(running_.get());
    for (const auto& entry : commands_)
      std::visit([&](const auto& kind) { encoder.Add(kind, entry.second); }, entry.first);
  }
  commands::kCommit(running_.get());
  return absl::OkStatus();
}

absl::Status Submission::Finish() {
  const Pool pool;
  const Owned done = std::move(running_);
  commands::kWait(done.get());
  if (commands::kStatus(done.get()) != kCommandBufferStatusCompleted) {
    queue_.failure.Update(absl::UnavailableError(
        Cat("a step failed on ", queue_.label, ": ", Description(commands::kError(done.get())),
            "; run again, and if it recurs, lower ", OptionName(Option::kContextSize), " or ", UseCpuRemedy())));
  }
  return queue_.failure;
}

}  // namespace gemcut::metal
