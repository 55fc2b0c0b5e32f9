#include "runtime/devices/gpu/command_list.h"

#include <algorithm>

namespace gemcut {
namespace {

bool AnyOverlap(std::span<const GpuRange> some, std::span<const GpuRange> others) {
  return std::ranges::any_of(some, [&](const GpuRange& range) {
    return std::ranges::any_of(others, [&](const GpuRange& other) { return range.Overlaps(other); });
  });
}

}  // namespace

int64_t WorkPerSubmission(const GpuTraits& gpu) {
  if (gpu.kind == GpuTraits::Kind::kDiscrete) return int64_t{32} << 30;
  return gpu.kind == GpuTraits::Kind::kIntegrated ? int64_t{4} << 30 : int64_t{1} << 30;
}

void CommandList::Add(const GpuLaunch& launch, int64_t work) {
  std::vector<GpuRange> reads, writes;
  for (uint32_t i = 0; i < launch.bindings.size(); ++i) {
    (launch.shader->bindings()->Get(i)->written() ? writes : reads).push_back(launch.bindings[i]);
  }
  const int64_t affordable = std::max<int64_t>(budget_ / std::max<int64_t>(work, 1), 1);
  const int64_t blocks = std::min({launch.blocks, max_workgroups_, affordable});
  for (int64_t block = 0; block < launch.blocks; block += blocks) {
    const int64_t items = std::min(max_workgroups_, affordable / blocks);
    for (int64_t item = 0; item < launch.items; item += items) {
      GpuLaunch part = launch;
      part.constants.first_block += static_cast<int32_t>(block);
      part.constants.first_item += static_cast<int32_t>(item);
      part.blocks = std::min(blocks, launch.blocks - block);
      part.items = std::min(items, launch.items - item);
      const int64_t part_work = part.blocks * part.items * work;
      Append(std::move(part), reads, writes, part_work);
    }
  }
}

void CommandList::Add(const GpuCopy& copy) {
  if (copy.from.size != 0) Append(copy, {&copy.from, 1}, {&copy.to, 1}, 0);
}

void CommandList::Append(GpuCommand command, std::span<const GpuRange> reads, std::span<const GpuRange> writes,
                         int64_t work) {
  if (work_ != 0 && work_ + work > budget_) {
    submissions_.emplace_back();
    work_ = 0;
  }
  if (AnyOverlap(reads, written_) || AnyOverlap(writes, written_) || AnyOverlap(writes, read_)) {
    submissions_.back().emplace_back(GpuBarrier());
    read_.clear();
    written_.clear();
  }
  read_.insert(read_.end(), reads.begin(), reads.end());
  written_.insert(written_.end(), writes.begin(), writes.end());
  submissions_.back().push_back(std::move(command));
  work_ += work;
}

std::vector<std::vector<GpuCommand>> CommandList::Finish() && {
  submissions_.back().emplace_back(GpuBarrier{.for_host = true});
  return std::move(submissions_);
}

}  // namespace gemcut
