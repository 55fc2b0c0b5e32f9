// Queues, command buffers and encoders. Commands run only when waited for, and unordered ones run in reverse.
#include <cstring>
#include <deque>
#include <functional>
#include <ranges>

#include "tests/gpus/metal/resources.h"

namespace gemcut::test_metal {
namespace {

enum Status : Word { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };

bool has_run_commands = false;

struct CommandBuffer;
std::deque<Held<CommandBuffer>> committed;

// The clock is simulated. Each dispatch takes the same time, and the GPU idles for a second before a command buffer.
double now = 0;
double DispatchSeconds() { return 1e-6 * static_cast<double>(Setting("dispatch_microseconds").value_or(20000)); }

struct CommandBuffer : Object {
  Word Receive(const Message& m) override;
  void Die() override { phases.clear(); }

  void Run() {
    static Word count = 0;
    status = IsPast("lost_after", ++count) ? kError : kCompleted;
    for (const auto& phase : phases) {
      for (const auto& command : std::views::reverse(phase)) {
        if (status == kCompleted) command();
      }
    }
    phases.clear();
    start = now + 1;
    end = now = start + dispatches * DispatchSeconds();
    has_run_commands = true;
  }

  double start = 0, end = 0;  // As in Metal, these are 0 until it completes.
  int dispatches = 0;
  Status status = kNotEnqueued;
  bool is_encoding = false;
  std::vector<std::vector<std::function<void()>>> phases;
};

struct Encoder : Object {
  explicit Encoder(CommandBuffer& commands) : commands(commands) {
    Require(commands.status == kNotEnqueued && !commands.is_encoding,
            "a command buffer is committed, or has an open encoder");
    commands.is_encoding = true;
    commands.phases.emplace_back();
  }

  Word Receive(const Message& m) final {
    Require(commands.get() != nullptr, "an encoder is used after endEncoding");
    if (m.selector == "endEncoding") {
      commands->is_encoding = false;
      commands = {};
    } else {
      Encode(m);
    }
    return 0;
  }
  void Die() override { Require(commands.get() == nullptr, "an encoder is released without endEncoding"); }
  virtual void Encode(const Message& m) = 0;

  Held<CommandBuffer> commands;
};

struct BlitEncoder : Encoder {
  using Encoder::Encoder;

  void Encode(const Message& m) override {
    if (m.selector != "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:") Unknown(m);
    const Held from(Argument<Buffer>(m, 0)), to(Argument<Buffer>(m, 2));
    const Word source = m.registers[1], destination = m.registers[3], size = m.stack[0];
    Require((source | destination | size) % 4 == 0, "a copy is not aligned to 4 bytes");
    Require(source + size <= from->bytes.size() && destination + size <= to->bytes.size(),
            "a copy reaches past its buffer");
    commands->phases.back().emplace_back([=] { std::memcpy(&to->bytes[destination], &from->bytes[source], size); });
  }
};

class ComputeEncoder : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  struct Slot {
    Held<Buffer> buffer;
    Word offset = 0;
    std::string bytes = {};
  };

  void Encode(const Message& m) override {
    static const bool drops_barriers = Setting("plant_no_barrier").has_value();
    static const Word lost_barrier = Setting("plant_lost_barrier").value_or(0);  // Of each encoder, counting from 1.
    static const Word wrong_slot = Setting("plant_wrong_binding").value_or(0);
    static const Word misalignment = 4 * Setting("plant_misaligned_offset").value_or(0);
    if (m.selector == "setComputePipelineState:") {
      pipeline_ = Held(Argument<Pipeline>(m, 0));
    } else if (m.selector == "setBuffer:offset:atIndex:") {
      const Slot slot = {Held(Argument<Buffer>(m, 0)), m.registers[1] + misalignment};
      Require(slot.offset % 16 == 0 && slot.offset < slot.buffer->bytes.size(),
              "a buffer's offset is misaligned, or past its end");
      SlotAt(m.registers[2] + wrong_slot) = slot;
    } else if (m.selector == "setBytes:length:atIndex:") {
      Require(m.registers[1] <= 4096, "setBytes takes at most 4 KiB");
      SlotAt(m.registers[2]) = {.bytes = std::string(m.Pointer<char>(0), m.registers[1])};
    } else if (m.selector == "memoryBarrierWithScope:") {
      Require(m.registers[0] == 1, "a barrier's scope is not buffers");
      if (!drops_barriers && ++barriers_ != lost_barrier) commands->phases.emplace_back();
    } else if (m.selector == "dispatchThreadgroups:threadsPerThreadgroup:") {
      Dispatch(m.stack);
    } else {
      Unknown(m);
    }
  }

  Slot& SlotAt(Word index) {
    Require(index < kBufferSlots, "a buffer's index is past 30");
    return slots_[index];
  }

  // The threadgroups along each axis, and then their threads.
  void Dispatch(const std::array<Word, 6>& sizes) {
    static const bool is_idle = Setting("idle").has_value();
    Require(pipeline_.get() != nullptr, "a dispatch has no pipeline");
    Require(sizes[0] * sizes[1] != 0 && sizes[2] * sizes[4] * sizes[5] == 1,
            "a dispatch is empty, or has axes that this lacks");
    Require(sizes[3] != 0 && sizes[3] <= pipeline_->most_threads && sizes[3] % kSimdWidth == 0,
            "a threadgroup is too large, or not whole SIMD-groups");
    for (const auto& [index, is_written] : pipeline_->kernel.buffers) {
      const Slot& slot = slots_[index];
      Require(slot.buffer.get() != nullptr || !slot.bytes.empty(), "a kernel's buffer is not bound");
      Require(!is_written || (slot.buffer.get() != nullptr && !slot.buffer->is_file),
              "a kernel writes a buffer that is read-only");
    }
    ++commands->dispatches;
    if (is_idle) return;
    commands->phases.back().emplace_back([pipeline = pipeline_, slots = slots_, sizes] {
      Invocation invocation = {};
      for (size_t i = 0; i < slots.size(); ++i) {
        const Slot& slot = slots[i];
        invocation.buffers[i] = slot.buffer.get() == nullptr ? std::bit_cast<Word>(slot.bytes.data())
                                                             : std::bit_cast<Word>(&slot.buffer->bytes[slot.offset]);
      }
      for (Word i = sizes[0] * sizes[1]; i-- > 0;) {
        invocation.group = {i % sizes[0], i / sizes[0], 0};
        RunThreadgroup(pipeline->kernel, invocation, static_cast<int>(sizes[3]));
      }
    });
  }

  void Die() override {
    Encoder::Die();
    pipeline_ = {};
    slots_ = {};
  }

  Word barriers_ = 0;
  Held<Pipeline> pipeline_;
  std::vector<Slot> slots_ = std::vector<Slot>(kBufferSlots);
};

Word CommandBuffer::Receive(const Message& m) {
  if (m.selector == "status") return status;
  if (m.selector == "GPUStartTime") return std::bit_cast<Word>(start);
  if (m.selector == "GPUEndTime") return std::bit_cast<Word>(end);
  if (m.selector == "error")
    return status == kError ? Autorelease(new Error("Code=2 \"Caused GPU Timeout Error\"")) : 0;
  if (m.selector == "blitCommandEncoder") return Autorelease(new BlitEncoder(*this));
  if (m.selector == "computeCommandEncoderWithDispatchType:") {
    Require(m.registers[0] == 1, "an encoder is not concurrent");
    return Autorelease(new ComputeEncoder(*this));
  }
  if (m.selector == "commit") {
    Require(status == kNotEnqueued && !is_encoding, "a command buffer is committed twice, or with an open encoder");
    status = kCommitted;
    committed.emplace_back(*this);
    return 0;
  }
  if (m.selector != "waitUntilCompleted") return Unknown(m);
  Require(status != kNotEnqueued, "a command buffer is waited for before it is committed");
  for (; status == kCommitted; committed.pop_front()) committed.front()->Run();
  return 0;
}

struct Queue : Object {
  Word Receive(const Message& m) override {
    return m.selector == "commandBuffer" ? Autorelease(new CommandBuffer) : Unknown(m);
  }
  void Die() override { Require(committed.empty(), "a queue is released with commands that nobody waited for"); }
};

}  // namespace

Object* NewQueue() { return new Queue; }
bool HasRunCommands() { return has_run_commands; }

}  // namespace gemcut::test_metal
