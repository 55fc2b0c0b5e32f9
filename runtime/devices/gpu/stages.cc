#include "runtime/devices/gpu/stages.h"

#include "runtime/devices/gpu/variant_choice.h"

namespace gemcut {

std::vector<Stage> CutIntoStages(const schema::EntryPoint& entry, const schema::Target& target) {
  struct Contents {
    size_t writer = 0;  // A stage.
    bool on_host = true, on_gpu = true;
  };
  std::vector<Contents> buffers(entry.buffers()->size());
  std::vector<Stage> stages;
  const auto need = [&](uint32_t buffer, bool on_gpu) {
    Contents& contents = buffers[buffer];
    if (std::exchange(on_gpu ? contents.on_gpu : contents.on_host, true)) return;
    (on_gpu ? stages.back().uploads : stages[contents.writer].downloads).insert(buffer);
  };
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    const bool on_gpu = RunsOnGpu(*dispatch, target);
    if (stages.empty() || stages.back().on_gpu != on_gpu) stages.push_back({.on_gpu = on_gpu});
    stages.back().dispatches.push_back(dispatch);
    for (const schema::Binding* binding : *dispatch->bindings()) {
      if (binding->space() != schema::Space::Buffer) continue;
      if (binding->written()) buffers[binding->index()] = {stages.size() - 1, !on_gpu, on_gpu};
      need(binding->index(), on_gpu);
    }
  }
  for (const schema::Output* output : *entry.outputs()) {
    if (output->buffer() != entry.first_output()) need(output->buffer(), /*on_gpu=*/false);
  }
  if (const Contents& first = buffers[entry.first_output()]; !first.on_host)
    stages[first.writer].writes_first_output = true;
  return stages;
}

}  // namespace gemcut
