#include "runtime/devices/gpu/command_list.h"

#include <algorithm>

#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

bool AnyOverlap(std::span<const GpuRange> some, std::span<const GpuRange> others) {
  return std::ranges::any_of(some, [&](const GpuRange& range) {
    return std::ranges::any_of(others, [&](const GpuRange& other) { return range.Overlaps(other); });
  });
}

// The workgroups that occupy every compute unit of the largest GPU of this kind.
int64_t WorkgroupsToFill(const GpuTraits& gpu) {
  if (gpu.kind == GpuTraits::Kind::kDiscrete) return 256;
  return gpu.kind == GpuTraits::Kind::kIntegrated ? 32 : 1;
}

}  // namespace

int64_t CommandList::PiecesOf(int64_t count, int64_t workgroups_each, int64_t work) const {
  const int64_t affordable = std::max<int64_t>(budget_ / std::max<int64_t>(work, 1) / workgroups_each, 1);
  const int64_t full_pieces = count / CeilDiv(WorkgroupsToFill(gpu_), workgroups_each);
  return std::max(std::min(CeilDiv(count, affordable), full_pieces), CeilDiv(count, gpu_.max_workgroups));
}

void CommandList::Add(const GpuLaunch& launch, int64_t work, bool continues) {
  std::vector<GpuRange> reads, writes;
  for (uint32_t i = 0; i < launch.bindings.size(); ++i) {
    (launch.shader->bindings()->Get(i)->written() ? writes : reads).push_back(launch.bindings[i]);
  }
  const int64_t across = PiecesOf(launch.blocks, 1, work);
  for (int64_t x = 0; x < across; ++x) {
    const int64_t block = x * launch.blocks / across, blocks = (x + 1) * launch.blocks / across - block;
    const int64_t down = PiecesOf(launch.items, blocks, work);
    for (int64_t y = 0; y < down; ++y) {
      const int64_t item = y * launch.items / down, items = (y + 1) * launch.items / down - item;
      GpuLaunch piece = launch;
      piece.constants.first_block += static_cast<int32_t>(block);
      piece.constants.first_item += static_cast<int32_t>(item);
      piece.blocks = blocks;
      piece.items = items;
      Append(std::move(piece), reads, writes, blocks * items * work, std::exchange(continues, true));
    }
  }
}

void CommandList::Add(const GpuCopy& copy) {
  if (copy.from.size != 0) Append(copy, {&copy.from, 1}, {&copy.to, 1}, 0, /*continues=*/false);
}

void CommandList::Append(GpuCommand command, std::span<const GpuRange> reads, std::span<const GpuRange> writes,
                         int64_t work, bool continues) {
  if (work != 0 && submissions_.back().work != 0 && submissions_.back().work + work > budget_)
    submissions_.emplace_back();
  // A barrier costs a software driver nothing, and without one Vulkan's validation takes two pieces to conflict.
  const bool may_overlap = continues && gpu_.kind != GpuTraits::Kind::kSoftware;
  if (!may_overlap && (AnyOverlap(reads, written_) || AnyOverlap(writes, written_) || AnyOverlap(writes, read_))) {
    submissions_.back().commands.emplace_back(GpuBarrier());
    read_.clear();
    written_.clear();
  }
  read_.insert(read_.end(), reads.begin(), reads.end());
  written_.insert(written_.end(), writes.begin(), writes.end());
  submissions_.back().commands.push_back(std::move(command));
  submissions_.back().work += work;
}

std::vector<CommandList::Submission> CommandList::Finish() && {
  submissions_.back().commands.emplace_back(GpuBarrier{.for_host = true});
  return std::move(submissions_);
}

}  // namespace gemcut
