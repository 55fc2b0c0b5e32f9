// The part of GpuRunner that lets a tool look between a step's dispatches.
#include <cstring>

#include "runtime/devices/gpu/gpu_runner.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {

// Gives a layout that has the dispatch's buffers alone, and puts them and the step's inputs on the GPU.
absl::StatusOr<StepLayout> GpuRunner::PlaceAlone(const Step& step, const schema::Dispatch& dispatch,
                                                 std::span<std::byte* const> buffers) {
  // As if both devices ran it, so that both arenas have its buffers.
  const auto stages = std::to_array<Stage>({{.on_gpu = true, .dispatches = {&dispatch}}, {.dispatches = {&dispatch}}});
  StepLayout layout(*target_, traits_, step.entry, stages, step.sizes, sequences_);
  RETURN_IF_ERROR(Reserve(layout));
  PutInputs(step, layout);
  StageCommands commands = StartCommands(layout, step.sizes, /*top_k=*/0);
  commands.UploadInputs();
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->space() != schema::Space::Buffer) continue;
    const uint32_t buffer = binding->index();
    std::memcpy(host_arena_.buffer->mapped() + layout.on_host[buffer].offset, buffers[buffer],
                BytesOf(*step.entry.buffers()->Get(buffer), step.sizes));
    commands.Upload(buffer);
  }
  RETURN_IF_ERROR(Submit(std::move(commands.list)));
  return layout;
}

absl::Status GpuRunner::RunAlone(const Step& step, const schema::Dispatch& dispatch,
                                 std::span<std::byte* const> buffers) {
  ASSIGN_OR_RETURN(const StepLayout layout, PlaceAlone(step, dispatch, buffers));
  StageCommands commands = StartCommands(layout, step.sizes, /*top_k=*/0);
  commands.Run(dispatch);
  std::vector<uint32_t> written;
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->space() == schema::Space::Buffer && binding->written()) written.push_back(binding->index());
  }
  for (const uint32_t buffer : written) commands.Download(buffer);
  RETURN_IF_ERROR(Submit(std::move(commands.list)));
  for (const uint32_t buffer : written) {
    std::memcpy(buffers[buffer], host_arena_.buffer->mapped() + layout.on_host[buffer].offset,
                BytesOf(*step.entry.buffers()->Get(buffer), step.sizes));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> GpuRunner::TimeAlone(const Step& step, const schema::Dispatch& dispatch,
                                            std::span<std::byte* const> buffers,
                                            std::span<const schema::Dispatch* const> layers, int64_t count) {
  ASSIGN_OR_RETURN(const StepLayout placed, PlaceAlone(step, dispatch, buffers));
  StepLayout layout = placed;
  StageCommands commands = StartCommands(layout, step.sizes, /*top_k=*/0);
  for (int64_t run = 0; run < count; ++run) {
    const schema::Dispatch& layer = *layers[run % layers.size()];
    for (uint32_t i = 0; i < layer.bindings()->size(); ++i) {
      if (layer.bindings()->Get(i)->space() != schema::Space::Buffer) continue;
      layout.on_gpu[layer.bindings()->Get(i)->index()] = placed.on_gpu[dispatch.bindings()->Get(i)->index()];
    }
    commands.Run(layer);
  }
  ASSIGN_OR_RETURN(const Submissions submissions, Record(std::move(commands.list)));
  const Stopwatch stopwatch;
  RETURN_IF_ERROR(Submit(submissions));
  return stopwatch.seconds();
}

absl::Status GpuRunner::ReadCache(uint32_t cache, int64_t offset, std::span<std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  RETURN_IF_ERROR(Reserve(host_arena_, size, GpuBuffer::Place::kHost));
  CommandList list = StartCopies();
  list.Add(GpuCopy{memory_.Cache(cache).Part(offset, size), {host_arena_.buffer.get(), 0, size}});
  RETURN_IF_ERROR(Submit(std::move(list)));
  std::memcpy(bytes.data(), host_arena_.buffer->mapped(), size);
  return absl::OkStatus();
}

absl::Status GpuRunner::FillCache(uint32_t cache, int64_t size, Bytes pattern) {
  const int64_t period = std::min<int64_t>(size, std::ssize(pattern));
  RETURN_IF_ERROR(Reserve(host_arena_, period, GpuBuffer::Place::kHost));
  std::memcpy(host_arena_.buffer->mapped(), pattern.data(), period);
  CommandList list = StartCopies();
  for (int64_t done = 0; done < size; done += period) {
    const int64_t part = std::min(period, size - done);
    list.Add(GpuCopy{{host_arena_.buffer.get(), 0, part}, memory_.Cache(cache).Part(done, part)});
  }
  return Submit(std::move(list));
}

}  // namespace gemcut
