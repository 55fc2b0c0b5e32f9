#include "runtime/devices/gpu/step_layout.h"

#include <algorithm>

#include "runtime/artifact/entry_points.h"
#include "runtime/devices/gpu/variant_choice.h"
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
  if (on_gpu && entry.top_k_dispatch() != nullptr) add(entry.top_k_dispatch());
  if (!on_gpu)
    buffers.insert(
        {entry.first_output(), entry.top_k_dispatch() == nullptr ? entry.first_output() : entry.top_k_buffer()});
  return buffers;
}

std::vector<int64_t> ScratchSizes(const schema::Target& target, const GpuTraits& gpu, std::span<const Stage> stages,
                                  const StepSizes& step) {
  std::map<uint32_t, int64_t> rows_by_kernel;
  for (const Stage& stage : stages) {
    if (!stage.on_gpu) continue;
    for (const schema::Dispatch* dispatch : stage.dispatches)
      rows_by_kernel[dispatch->kernel()] = RowsOf(dispatch->grid()->extent(), step);
  }
  std::vector<int64_t> sizes;
  for (const auto& [kernel, rows] : rows_by_kernel) {
    for (const schema::Variant* variant : Candidates(*target.kernels()->Get(kernel), rows, target, gpu)) {
      for (uint32_t i = 0; i < flatbuffers::VectorLength(variant->scratch()); ++i) {
        const schema::Scratch& scratch = *variant->scratch()->Get(i);
        if (i == sizes.size()) sizes.push_back(0);
        const int64_t blocks = CeilDiv(rows, static_cast<int64_t>(scratch.rows_per_block()));
        sizes[i] = std::max(sizes[i], blocks * static_cast<int64_t>(scratch.bytes_per_block()));
      }
    }
  }
  return sizes;
}

}  // namespace

StepLayout::StepLayout(const schema::Target& target, const GpuTraits& gpu, const schema::EntryPoint& entry,
                       std::span<const Stage> stages, const StepSizes& step, int64_t sequences)
    : on_gpu(entry.buffers()->size()), on_host(on_gpu) {
  for (const schema::Input* input : OrEmpty(entry.inputs())) {
    inputs.push_back(Take(4 * RowsOf(input->extent(), step) * input->width(), input_bytes));
  }
  for (const uint32_t cache : OrEmpty(entry.caches())) {
    const uint32_t window = target.caches()->Get(cache)->window();
    if (!page_tables.contains(window)) page_tables[window] = Take(4 * sequences * step.pages_per_sequence, input_bytes);
  }
  gpu_bytes = host_bytes = input_bytes;
  for (const uint32_t buffer : BuffersOn(/*on_gpu=*/true, entry, stages)) {
    on_gpu[buffer] = Take(BytesOf(*entry.buffers()->Get(buffer), step), gpu_bytes);
  }
  for (const int64_t size : ScratchSizes(target, gpu, stages, step)) scratch.push_back(Take(size, gpu_bytes));
  for (const uint32_t buffer : BuffersOn(/*on_gpu=*/false, entry, stages)) {
    on_host[buffer] = Take(BytesOf(*entry.buffers()->Get(buffer), step), host_bytes);
  }
}

}  // namespace gemcut
