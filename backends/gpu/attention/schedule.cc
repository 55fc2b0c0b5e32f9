#include "backends/gpu/attention/schedule.h"

#include <bit>

#include "backends/gpu/attention/attention.h"
#include "ir/dialect/parallelism.h"

namespace gemcut::gpu {
namespace {

// More shared memory than this would lower occupancy.
constexpr int64_t kAttentionSharedBytes = 26 << 10;

int PowerOfTwoAbove(int64_t count) { return static_cast<int>(std::bit_ceil<uint64_t>(count)); }

// The most heads of a group, up to `max`, that divide it evenly.
int HeadsAtOnce(const AttentionShape& shape, int64_t max) {
  int64_t heads = std::min(max, shape.group);
  while (shape.group % heads != 0) --heads;
  return static_cast<int>(heads);
}

AttentionSchedule WithSlots(const AttentionShape& shape, const Capabilities& tier, int slots, bool many_rows) {
  const int heads = HeadsAtOnce(shape, slots);
  return {.threads = tier.threads,
          .rows = many_rows ? slots / heads : 1,
          .heads = heads,
          .slots = many_rows ? slots : PowerOfTwoAbove(heads),
          .quads = std::min(PowerOfTwoAbove(shape.quads), tier.threads)};
}

// The most queries, up to `slots`, that have room in shared memory.
AttentionSchedule ThatFits(const AttentionShape& shape, const Capabilities& tier, int slots, bool many_rows) {
  const int64_t room = std::min<int64_t>(tier.shared_bytes - 4 * tier.threads, kAttentionSharedBytes);
  const AttentionSchedule schedule = WithSlots(shape, tier, slots, many_rows);
  const bool fits = slots == 1 || ThreadAttentionBytes(shape, schedule) <= room;
  return fits ? schedule : ThatFits(shape, tier, slots / 2, many_rows);
}

}  // namespace

AttentionShape::AttentionShape(ir::FlashAttentionOpInterface op)
    : cache(op.getCache().getType()),
      quads(PageLayout(cache).quads),
      heads(ir::HeadCount(op.getInput().getType())),
      group(heads / cache.getHeads()),
      splits(op.splits()) {}

std::vector<AttentionSchedule> RowAttentionSchedules(const AttentionShape& shape, const Capabilities& tier) {
  // Heads that share a workgroup share the reading of the cache, but may leave too few workgroups.
  const AttentionSchedule max = ThatFits(shape, tier, 8, /*many_rows=*/false);
  AttentionSchedule usual = max;
  while (usual.heads > 1 && shape.heads / usual.heads * shape.splits < ir::kWorkgroupsToFillGpu)
    usual = WithSlots(shape, tier, usual.heads / 2, /*many_rows=*/false);
  if (max.heads == 1) return {usual};
  return {usual, usual.heads < max.heads ? max : WithSlots(shape, tier, max.heads / 2, /*many_rows=*/false)};
}

std::optional<AttentionSchedule> TileAttentionSchedule(const AttentionShape& shape, const Capabilities& tier,
                                                       int64_t rows) {
  constexpr int kSlots = 32;
  // Without matrices, Intel's threads have registers for the sums of only half as many.
  if (!tier.matrices) return ThatFits(shape, tier, kSlots / 2, /*many_rows=*/true);
  if (tier.Has(MatrixShape::OperandType::kInt8) || shape.cache.getHeadDim() < 4 * kSliceQuads) return std::nullopt;
  // Tiles are smaller where even splitting the keys would give too few workgroups.
  const bool has_few = rows * shape.heads / kSlots * shape.splits * MaxSplits(shape) < ir::kWorkgroupsToFillGpu;
  const int slots = has_few && tier.subgroup_size == 32 ? kSlots / 2 : kSlots;
  AttentionSchedule schedule = WithSlots(shape, tier, slots, /*many_rows=*/true);
  schedule.threads = std::min(tier.threads, 8 * slots);
  const int max_quads = tier.has_few_registers() ? 32 : 64;
  schedule.quads = static_cast<int>(RoundUp(CeilDiv(shape.quads, CeilDiv(shape.quads, max_quads)), kSliceQuads));
  schedule.keys = schedule.quads == kSliceQuads && !tier.has_few_registers() ? 32 : 16;
  schedule.stages = tier.has_few_registers() || shape.cache.getElementType().isF32() ? 1 : 2;
  return schedule;
}

int64_t MaxSplits(const AttentionShape& shape) {
  constexpr int64_t kMax = 64;
  if (shape.splits != 1 || shape.cache.getHeadDim() % 4 != 0) return 1;
  const int64_t window = shape.cache.getWindow();
  return window == 0 ? kMax : std::min(kMax, CeilDiv(window, kPageTokens));
}

}  // namespace gemcut::gpu
