#include "backends/gpu/matmul/schedule.h"

#include "backends/gpu/matmul/tile.h"
#include "ir/dialect/parallelism.h"

namespace gemcut::gpu {
namespace {

using enum MatrixShape::OperandType;

constexpr int kOutputsPerScale = 32;  // An epilogue that quantizes needs these in one workgroup.
constexpr int kMinThreads = 128;
constexpr int kMinStepsPerSplit = 4;

bool AllWeights(const LinearShape& linear, llvm::function_ref<bool(const Encoding&)> test) {
  return llvm::all_of(linear.op().getMatrixTypes(), [&](ir::MatrixType type) { return test(type.getEncoding()); });
}

bool SuitsMatrices(const LinearShape& linear, const Capabilities& tier) {
  const mlir::Type input = linear.input().getType();
  if (linear.max_projections() > kProjectionsAtOnce) return false;
  if (tier.Has(kInt8)) {
    return ir::IsQuantized(input) && AllWeights(linear, [](const Encoding& e) { return e.group_size != 16; });
  }
  if (ir::IsQuantized(input)) return tier.Has(kF16) && !ir::IsI8(input);
  if (tier.Has(kF32)) return true;
  // Against float rows, a weight must be exact as an f16.
  return AllWeights(linear, [](const Encoding& e) { return !e.has_blocks() && e.bits <= 16; });
}

// Prefetching wider weights than `max_bits` would take registers that the sums need.
int StagesFor(const LinearShape& linear, int max_bits) {
  return AllWeights(linear, [&](const Encoding& e) { return e.bits <= max_bits; }) ? 2 : 1;
}

// A tile has 64 outputs if its threads can hold that many sums. A second projection halves that, unless the tile is
// large.
int OutputsFor(const LinearShape& linear, const Capabilities& tier, TileSize size) {
  const int projections = std::min(linear.max_projections(), kProjectionsAtOnce);
  const bool has_room = size.rows * 64 * projections <= tier.threads * size.sums_per_thread;
  return has_room && (projections == 1 || size.rows == 128) ? 64 : kOutputsPerScale;
}

MatmulSchedule OnMatrices(const LinearShape& linear, const Capabilities& tier, TileSize size) {
  const int outputs = OutputsFor(linear, tier, size);
  const int threads =
      std::clamp(size.rows * outputs * linear.max_projections() / size.sums_per_thread, kMinThreads, tier.threads);
  // Prefetching floats would cost the usual tiles half of their occupancy.
  const bool prefetches_floats = !tier.has_few_registers() && (size.rows == 32 || size.sums_per_thread == 64);
  // A small tile does little work on each subblock, so it stages more of them to keep enough loads in flight.
  const bool is_small =
      tier.Has(kInt8) || (size.rows == 32 && tier.Has(kF16) && ir::IsQuantized(linear.input().getType()));
  return {threads, size.rows, outputs, /*subblocks=*/is_small ? 2 : 1, StagesFor(linear, prefetches_floats ? 16 : 8)};
}

MatmulSchedule OnThreads(const LinearShape& linear, const Capabilities& tier, TileSize size) {
  // Experts' tiles are often partly empty. Narrower tiles raise occupancy, so other workgroups fill the gaps.
  const int outputs = linear.experts() != 0 ? kOutputsPerScale : OutputsFor(linear, tier, size);
  const int staged_rows = size.rows + std::min(linear.max_projections(), kProjectionsAtOnce) * outputs;
  const int subblocks = MultipliesIntegers(linear, tier) ? std::max(1, tier.threads / staged_rows) : 1;
  const bool has_small_rows = ir::IsQuantized(linear.input().getType());
  return {tier.threads, size.rows, outputs, subblocks, tier.subgroups && has_small_rows ? StagesFor(linear, 8) : 1};
}

}  // namespace

std::vector<MatvecSchedule> MatvecSchedules(const LinearShape& linear, const Capabilities& tier) {
  const auto with = [&](int outputs) {
    const bool has_few_subblocks = linear.subblocks() < 2 * tier.threads / outputs;
    return MatvecSchedule{has_few_subblocks ? kMinThreads : tier.threads, outputs};
  };
  // Wider workgroups repeat the prologue less often, so they are used while there are enough to fill a GPU.
  int outputs = linear.quantizes() ? kOutputsPerScale : kPanelRows;
  while (outputs < kOutputsPerScale && linear.chosen() * linear.Tiles(2 * outputs) >= 3 * ir::kWorkgroupsToFillGpu / 2)
    outputs *= 2;
  if (outputs < kOutputsPerScale) return {with(outputs), with(kOutputsPerScale)};
  if (with(outputs).threads == kMinThreads) return {with(outputs)};
  return {with(outputs), {kMinThreads, outputs}};
}

std::optional<MatmulSchedule> MatmulScheduleFor(const LinearShape& linear, const Capabilities& tier, TileSize size) {
  if (!tier.matrices) return OnThreads(linear, tier, size);
  return SuitsMatrices(linear, tier) ? std::optional(OnMatrices(linear, tier, size)) : std::nullopt;
}

// Experts already have enough workgroups, and the exact sums of i8 rows would be rounded between launches.
int64_t MaxSplits(const LinearShape& linear, const MatmulSchedule& schedule) {
  if (linear.experts() != 0 || ir::IsI8(linear.input().getType())) return 1;
  return std::max<int64_t>(linear.subblocks() / std::max(schedule.subblocks, kMinStepsPerSplit), 1);
}

}  // namespace gemcut::gpu
