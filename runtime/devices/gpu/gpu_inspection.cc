// The part of GpuRunner that lets a tool look between a step's dispatches.
#include <cstring>

#include "runtime/devices/gpu/gpu_runner.h"

namespace gemcut {

absl::Status GpuRunner::RunAlone(const Step& step, const schema::Dispatch& dispatch,
                                 std::span<std::byte* const> buffers) {
  // As if both devices ran it, so that both arenas have its buffers.
  const auto stages = std::to_array<Stage>({{.on_gpu = true, .dispatches = {&dispatch}}, {.dispatches = {&dispatch}}});
  const StepLayout layout(*target_, traits_, step.entry, stages, step.sizes, sequences_, /*state_size=*/0);
  RETURN_IF_ERROR(Reserve(layout));
  PutInputs(step, layout);
  const auto on_host = [&](uint32_t buffer) { return host_arena_.buffer->mapped() + layout.on_host[buffer].offset; };
  const auto size = [&](uint32_t buffer) { return BytesOf(*step.entry.buffers()->Get(buffer), step.sizes); };

  StageCommands commands = StartCommands(layout, step.sizes, /*leaders=*/0);
  commands.UploadInputs();
  std::vector<uint32_t> written;
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->space() != schema::Space::Buffer) continue;
    std::memcpy(on_host(binding->index()), buffers[binding->index()], size(binding->index()));
    commands.Upload(binding->index());
    if (binding->written()) written.push_back(binding->index());
  }
  commands.Run(dispatch);
  for (const uint32_t buffer : written) commands.Download(buffer);
  ASSIGN_OR_RETURN(const Submissions submissions, Record(std::move(commands.list)));
  RETURN_IF_ERROR(Submit(submissions));
  for (const uint32_t buffer : written) std::memcpy(buffers[buffer], on_host(buffer), size(buffer));
  return absl::OkStatus();
}

absl::Status GpuRunner::ReadCache(uint32_t cache, int64_t offset, std::span<std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  RETURN_IF_ERROR(Reserve(host_arena_, size, GpuBuffer::Place::kHost));
  CommandList list(traits_);
  list.Add(GpuCopy{memory_.Cache(cache).Part(offset, size), {host_arena_.buffer.get(), 0, size}});
  ASSIGN_OR_RETURN(const Submissions submissions, Record(std::move(list)));
  RETURN_IF_ERROR(Submit(submissions));
  std::memcpy(bytes.data(), host_arena_.buffer->mapped(), size);
  return absl::OkStatus();
}

}  // namespace gemcut
