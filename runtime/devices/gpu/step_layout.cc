#include "runtime/devices/gpu/step_layout.h"

#include <algorithm>

#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

// A binding cannot be empty, even if a step has no rows for it.
Extent Take(int64_t size, int64_t& end) {
  const Extent extent = {end, std::max<int64_t>(size, 16)};
  end += RoundUp(extent.size, kGpuAlignment);
  return extent;
}

std::set<uint32_t> BuffersOn(bool on_gpu, const schema::EntryPoint& entry, std::span<const Stage> stages) {
  std::set<uint32_t> buffers;
  const auto add = [&](const schema::Dispatch* dispatch) {
    for (const schema::Binding* binding : *dispatch->bindings()) {
      if (binding->space() == schema::Space::Buffer) buffers.insert(binding->index());
    }
  };
  for (const Stage& stage : stages) {
    if (stage.on_gpu == on_gpu) std::ranges::for_each(stage.dispatches, add);
    buffers.insert(stage.downloads.begin(), stage.downloads.end());
  }
  if (on_gpu && entry.leader_dispatch() != nullptr) add(entry.leader_dispatch());
  if (!on_gpu) buffers.insert({entry.logits(), entry.leader_dispatch() == nullptr ? entry.logits() : entry.leaders()});
  return buffers;
}

}  // namespace

StepLayout::StepLayout(const schema::Target& target, const schema::EntryPoint& entry, std::span<const Stage> stages,
                       const StepSizes& step, int64_t sequences, int64_t state_size)
    : on_gpu(entry.buffers()->size()), on_host(on_gpu) {
  for (const schema::Input input : schema::EnumValuesInput()) {
    inputs.push_back(Take(4 * step.rows * (input == schema::Input::States ? state_size : 1), input_bytes));
  }
  for (const schema::Cache* cache : *target.caches()) {
    if (page_tables.contains(cache->window())) continue;
    page_tables[cache->window()] = Take(4 * sequences * step.pages_per_sequence, input_bytes);
  }
  gpu_bytes = host_bytes = input_bytes;
  for (const uint32_t buffer : BuffersOn(/*on_gpu=*/true, entry, stages)) {
    on_gpu[buffer] = Take(BytesOf(*entry.buffers()->Get(buffer), step), gpu_bytes);
  }
  for (const uint32_t buffer : BuffersOn(/*on_gpu=*/false, entry, stages)) {
    on_host[buffer] = Take(BytesOf(*entry.buffers()->Get(buffer), step), host_bytes);
  }
}

}  // namespace gemcut
