#include "backends/gpu/schedules.h"

#include <bit>

#include "backends/gpu/attention/attention.h"
#include "backends/gpu/matmul/tile.h"

namespace gemcut::gpu {
namespace {

using enum MatrixShape::Factors;

constexpr int kOutputsPerScale = 32;  // An epilogue that quantizes needs these in one workgroup.
constexpr int kLeastThreads = 128;
constexpr int kLeastStepsPerSplit = 4;

// With more, too few workgroups would share a compute unit.
constexpr int64_t kAttentionSharedBytes = 26 << 10;

int PowerOfTwoAbove(int64_t count) { return static_cast<int>(std::bit_ceil<uint64_t>(count)); }

// Of the tiers with matrices, Intel's give a thread half as many as the others do.
bool HasFewRegisters(const Abilities& tier) { return tier.subgroup_size == 16; }

bool AllWeights(const LinearShape& linear, llvm::function_ref<bool(const Encoding&)> test) {
  return llvm::all_of(linear.op().getWeights().getTypes(),
                      [&](mlir::Type type) { return test(mlir::cast<ir::MatrixType>(type).getEncoding()); });
}

bool SuitsMatrices(const LinearShape& linear, const Abilities& tier) {
  const mlir::Type input = linear.input().getType();
  if (linear.most_parts() > kPartsAtOnce) return false;
  if (tier.Has(kInt8)) {
    return ir::IsQuantized(input) && AllWeights(linear, [](const Encoding& e) { return e.group_size != 16; });
  }
  if (ir::IsQuantized(input) || tier.Has(kF32)) return !ir::IsI8(input);
  // Against float rows, a weight must be exact as an f16.
  return AllWeights(linear, [](const Encoding& e) { return !e.has_blocks() && e.bits <= 16; });
}

// Prefetching more words than these takes registers that the sums need.
int StagesFor(const LinearShape& linear, int most_bits) {
  return AllWeights(linear, [&](const Encoding& e) { return e.bits <= most_bits; }) ? 2 : 1;
}

// 64 if the threads can hold that many sums. A second part takes the place of half of them, unless the tile is large.
int OutputsFor(const LinearShape& linear, const Abilities& tier, TileSize size) {
  const int parts = std::min(linear.most_parts(), kPartsAtOnce);
  const bool has_room = size.rows * 64 * parts <= tier.threads * size.sums_per_thread;
  return has_room && (parts == 1 || size.rows == 128) ? 64 : kOutputsPerScale;
}

MatmulSchedule OnMatrices(const LinearShape& linear, const Abilities& tier, TileSize size) {
  const int outputs = OutputsFor(linear, tier, size);
  const int threads =
      std::clamp(size.rows * outputs * linear.most_parts() / size.sums_per_thread, kLeastThreads, tier.threads);
  // Prefetching floats would cost the usual tiles half of their occupancy.
  const bool prefetches_floats = !HasFewRegisters(tier) && (size.rows == 32 || size.sums_per_thread == 64);
  // A small tile does little with each run, so it takes more of them to keep enough loads in flight.
  const bool is_small =
      tier.Has(kInt8) || (size.rows == 32 && tier.Has(kF16) && ir::IsQuantized(linear.input().getType()));
  return {threads, size.rows, outputs, /*runs=*/is_small ? 2 : 1, StagesFor(linear, prefetches_floats ? 16 : 8)};
}

MatmulSchedule OnThreads(const LinearShape& linear, const Abilities& tier, TileSize size) {
  // Experts' tiles are often part empty, and the narrower leave registers for more workgroups to fill the gaps.
  const int outputs = linear.experts() != 0 ? kOutputsPerScale : OutputsFor(linear, tier, size);
  const int lines = size.rows + std::min(linear.most_parts(), kPartsAtOnce) * outputs;
  const int runs = MultipliesIntegers(linear, tier) ? std::max(1, tier.threads / lines) : 1;
  const bool has_small_rows = ir::IsQuantized(linear.input().getType());
  return {tier.threads, size.rows, outputs, runs, tier.subgroups && has_small_rows ? StagesFor(linear, 8) : 1};
}

// The most heads of a group, up to `most`, that divide it evenly.
int HeadsAtOnce(const AttentionShape& shape, int64_t most) {
  int64_t heads = std::min(most, shape.group);
  while (shape.group % heads != 0) --heads;
  return static_cast<int>(heads);
}

AttentionSchedule WithSlots(const AttentionShape& shape, const Abilities& tier, int slots, bool many_rows) {
  const int heads = HeadsAtOnce(shape, slots);
  return {.threads = tier.threads,
          .rows = many_rows ? slots / heads : 1,
          .heads = heads,
          .slots = many_rows ? slots : PowerOfTwoAbove(heads),
          .quads = std::min(PowerOfTwoAbove(shape.quads), tier.threads)};
}

// The most queries, up to `slots`, that have room in shared memory.
AttentionSchedule ThatFits(const AttentionShape& shape, const Abilities& tier, int slots, bool many_rows) {
  const int64_t room = std::min<int64_t>(tier.shared_bytes - 4 * tier.threads, kAttentionSharedBytes);
  const AttentionSchedule schedule = WithSlots(shape, tier, slots, many_rows);
  const bool fits = slots == 1 || ThreadAttentionBytes(shape, schedule) <= room;
  return fits ? schedule : ThatFits(shape, tier, slots / 2, many_rows);
}

}  // namespace

std::vector<VectorSchedule> VectorSchedules(const LinearShape& linear, const Abilities& tier) {
  const auto with = [&](int outputs) {
    const bool has_few_runs = linear.runs() < 2 * tier.threads / outputs;
    return VectorSchedule{has_few_runs ? kLeastThreads : tier.threads, outputs};
  };
  // More outputs repeat the prologue less often, where there are workgroups enough.
  int outputs = linear.quantizes() ? kOutputsPerScale : kPanelRows;
  while (outputs < kOutputsPerScale && linear.chosen() * linear.Tiles(2 * outputs) >= 3 * ir::kWorkgroupsToFillGpu / 2)
    outputs *= 2;
  if (outputs < kOutputsPerScale) return {with(outputs), with(kOutputsPerScale)};
  if (with(outputs).threads == kLeastThreads) return {with(outputs)};
  return {with(outputs), {kLeastThreads, outputs}};
}

std::optional<MatmulSchedule> MatmulScheduleFor(const LinearShape& linear, const Abilities& tier, TileSize size) {
  if (!tier.matrices) return OnThreads(linear, tier, size);
  return SuitsMatrices(linear, tier) ? std::optional(OnMatrices(linear, tier, size)) : std::nullopt;
}

// Experts have workgroups enough, and the exact sums of i8 rows would be rounded between launches.
int64_t MostSplits(const LinearShape& linear, const MatmulSchedule& schedule) {
  if (linear.experts() != 0 || ir::IsI8(linear.input().getType())) return 1;
  return std::max<int64_t>(linear.runs() / std::max(schedule.runs, kLeastStepsPerSplit), 1);
}

AttentionShape::AttentionShape(mlir::Operation* op)
    : cache(mlir::cast<ir::CacheType>(op->getOperand(1).getType())),
      quads(PageLayout(cache).quads),
      heads(ir::HeadCount(op->getOperand(0).getType())),
      group(heads / cache.getHeads()),
      parts(ir::HeadCount(op->getResult(0).getType()) / heads) {}

std::vector<AttentionSchedule> RowAttentionSchedules(const AttentionShape& shape, const Abilities& tier) {
  // Heads that share a workgroup share the reading of the cache, but may leave too few workgroups.
  const AttentionSchedule most = ThatFits(shape, tier, 8, /*many_rows=*/false);
  AttentionSchedule usual = most;
  while (usual.heads > 1 && shape.heads / usual.heads * shape.parts < ir::kWorkgroupsToFillGpu)
    usual = WithSlots(shape, tier, usual.heads / 2, /*many_rows=*/false);
  if (most.heads == 1) return {usual};
  return {usual, usual.heads < most.heads ? most : WithSlots(shape, tier, most.heads / 2, /*many_rows=*/false)};
}

std::optional<AttentionSchedule> TileAttentionSchedule(const AttentionShape& shape, const Abilities& tier,
                                                       int64_t rows) {
  constexpr int kSlots = 32;
  // Without matrices, Intel's threads have registers for the sums of only half as many.
  if (!tier.matrices) return ThatFits(shape, tier, kSlots / 2, /*many_rows=*/true);
  if (tier.Has(kInt8) || shape.cache.getHeadDim() < 4 * kSliceQuads) return std::nullopt;
  // Smaller tiles where splits would not give workgroups enough.
  const bool has_few = rows * shape.heads / kSlots * shape.parts * MostSplits(shape) < ir::kWorkgroupsToFillGpu;
  const int slots = has_few && tier.subgroup_size == 32 ? kSlots / 2 : kSlots;
  AttentionSchedule schedule = WithSlots(shape, tier, slots, /*many_rows=*/true);
  schedule.threads = std::min(tier.threads, 8 * slots);
  const int most_quads = HasFewRegisters(tier) ? 32 : 64;
  schedule.quads = static_cast<int>(RoundUp(CeilDiv(shape.quads, CeilDiv(shape.quads, most_quads)), kSliceQuads));
  schedule.keys = schedule.quads == kSliceQuads && !HasFewRegisters(tier) ? 32 : 16;
  schedule.stages = HasFewRegisters(tier) || shape.cache.getElementType().isF32() ? 1 : 2;
  return schedule;
}

int64_t MostSplits(const AttentionShape& shape) {
  constexpr int64_t kMost = 64;
  if (shape.parts != 1 || shape.cache.getHeadDim() % 4 != 0) return 1;
  const int64_t window = shape.cache.getWindow();
  return window == 0 ? kMost : std::min(kMost, CeilDiv(window, kPageTokens));
}

}  // namespace gemcut::gpu
