#include "runtime/devices/gpu/memory_plan.h"

#include <algorithm>

#include "runtime/artifact/artifact.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/options.h"
#include "runtime/platform/sizes.h"

namespace gemcut {
namespace {

// Drivers are slow to make larger allocations, and may fail to.
constexpr int64_t kBlockBytes = int64_t{1} << 30;

constexpr auto kPage = static_cast<int64_t>(kSectionAlignment);

struct Uses {
  std::vector<bool> weights, whole_weights, caches;
};

void NoteUses(const schema::Dispatch& dispatch, const schema::Target& target, Uses& uses) {
  for (const schema::Variant* variant : *target.kernels()->Get(dispatch.kernel())->variants()) {
    for (const schema::Launch* launch : *variant->launches()) {
      for (const schema::ShaderBinding* bound : *target.shaders()->Get(launch->shader())->bindings()) {
        if (bound->index() >= dispatch.bindings()->size()) continue;  // Scratch.
        const schema::Binding& binding = *dispatch.bindings()->Get(bound->index());
        if (binding.space() == schema::Space::Cache) uses.caches[binding.index()] = true;
        if (binding.space() != schema::Space::Weight) continue;
        uses.weights[binding.index()] = true;
        if (!launch->takes_ranges()) uses.whole_weights[binding.index()] = true;
      }
    }
  }
}

Uses UsesOf(const schema::Target& target) {
  const std::vector<bool> no_weights(target.weights()->size());
  Uses uses = {no_weights, no_weights, std::vector<bool>(target.caches()->size())};
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    for (const schema::Dispatch* dispatch : *entry->dispatches()) {
      if (RunsOnGpu(*dispatch, target)) NoteUses(*dispatch, target, uses);
    }
  }
  return uses;
}

// Puts a piece in the first allocation that has room.
Piece Place(int64_t size, GpuBuffer::Place place, const GpuTraits& gpu, std::vector<MemoryBlock>& blocks) {
  const int64_t limit = std::min(gpu.max_allocation, kBlockBytes);
  const auto has_room = [&](const MemoryBlock& block) {
    return !block.mapped_from && block.place == place && block.size + size <= limit;
  };
  const size_t block = std::ranges::find_if(blocks, has_room) - blocks.begin();
  if (block == blocks.size()) blocks.push_back({.place = place});
  const int64_t offset = std::exchange(blocks[block].size, RoundUp(blocks[block].size + size, kGpuAlignment));
  return {block, offset, size};
}

// Puts a piece in a mapped segment of whole pages that reaches its start and can grow to its end. Two segments may
// share a page.
Piece Map(int64_t offset, int64_t size, const GpuTraits& gpu, std::vector<MemoryBlock>& blocks) {
  const int64_t first = offset / kPage * kPage, end = RoundUp(offset + size, kPage);
  const auto can_take = [&](const MemoryBlock& block) {
    const int64_t from = block.mapped_from.value_or(INT64_MAX);
    return from <= first && first <= from + block.size && end - from <= gpu.max_allocation;
  };
  const size_t block = std::ranges::find_if(blocks, can_take) - blocks.begin();
  if (block == blocks.size()) blocks.push_back({.mapped_from = first});
  const int64_t from = *blocks[block].mapped_from;
  blocks[block].size = std::max(blocks[block].size, end - from);
  return {block, offset - from, size};
}

absl::Status TooLarge(std::string_view what, int64_t size, const GpuTraits& gpu, std::string_view remedy) {
  return absl::ResourceExhaustedError(Cat(what, " takes ", FormatBytes(size), " in one buffer, and the limit of ",
                                          gpu.label(), " is ", FormatBytes(LargestBuffer(gpu)), "; ", remedy));
}

}  // namespace

int64_t LargestBuffer(const GpuTraits& gpu) {
  constexpr int64_t kAddressable = int64_t{4} << 30;  // Shaders count words in 32 bits.
  const int64_t slack = gpu.maps_files ? 2 * kPage : 0;
  return std::min({gpu.max_binding, gpu.max_allocation - slack, kAddressable}) / kGpuAlignment * kGpuAlignment;
}

absl::StatusOr<MemoryPlan> PlanMemory(const schema::Target& target, const GpuTraits& gpu,
                                      const std::function<int64_t(int64_t window)>& pages, int64_t adapter_slots) {
  const Uses uses = UsesOf(target);
  // A GPU that maps files shares the host's memory, so what it cannot map is written in place.
  const bool is_mapped = gpu.maps_files && !RepacksWeights(target);
  const GpuBuffer::Place place = gpu.maps_files ? GpuBuffer::Place::kHost : GpuBuffer::Place::kDevice;
  MemoryPlan plan;
  for (const schema::Weight* weight : *target.weights()) {
    const size_t index = plan.weights.size();
    std::vector<Piece>& pieces = plan.weights.emplace_back();
    if (!uses.weights[index]) continue;
    const bool has_slots = weight->slot_shape() != nullptr;  // Only those that may be used take memory.
    const auto size = static_cast<int64_t>(has_slots ? adapter_slots * weight->unit_bytes() : weight->size());
    const bool is_whole = has_slots || uses.whole_weights[index] || weight->unit_bytes() == 0;
    const int64_t unit = std::max<int64_t>(is_whole ? size : static_cast<int64_t>(weight->unit_bytes()), 1);
    if (unit > LargestBuffer(gpu)) {
      return TooLarge(weight->name()->str(), unit, gpu,
                      Cat("use another GPU, or ", OptionSetTo(Option::kDevice, "cpu")));
    }
    const int64_t step = LargestBuffer(gpu) / unit * unit;
    for (int64_t done = 0; done < size; done += step) {
      const int64_t part = std::min(step, size - done);
      pieces.push_back(has_slots   ? Place(part, GpuBuffer::Place::kDevice, gpu, plan.blocks)
                       : is_mapped ? Map(static_cast<int64_t>(weight->offset()) + done, part, gpu, plan.blocks)
                                   : Place(part, place, gpu, plan.blocks));
      pieces.back().first_unit = done / unit;
    }
    plan.weight_bytes += size;
  }
  for (const schema::Cache* cache : *target.caches()) {
    const int64_t size = uses.caches[plan.caches.size()] ? pages(cache->window()) * cache->page_bytes() : 0;
    if (size > LargestBuffer(gpu)) {
      return TooLarge("a layer's KV cache", size, gpu,
                      Cat("lower ", OptionName(Option::kContextSize), ", or compile with ",
                          OptionSetTo(Option::kCompileKv, "int8")));
    }
    plan.caches.push_back(size == 0 ? Piece() : Place(size, GpuBuffer::Place::kDevice, gpu, plan.blocks));
    plan.cache_bytes += size;
  }
  return plan;
}

}  // namespace gemcut
