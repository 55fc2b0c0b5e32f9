// FP8 weights, and transformers' own format for them.

#include <algorithm>
#include <cstring>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/quantized/formats.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

// The block sizes of "f8_128" and "f8_64". Gemma 4 26B's rows of 704 and 2112 are not multiples of 128.
constexpr int64_t kLongBlock = 128, kShortBlock = 64;

absl::Status PutBlocks(PackedModule& module, const StoredTensor& codes, const Scales& scales, ScaleBlock block) {
  if (block.columns % kShortBlock != 0)
    return module.Refuse(Cat("FP8 blocks ", block.columns, " wide (not a multiple of ", kShortBlock, ")"));
  const int64_t columns = codes.shape[1];
  const int64_t block_size = block.columns % kLongBlock == 0 && columns % kLongBlock == 0 ? kLongBlock : kShortBlock;
  const auto assemble = [bytes = codes.bytes, columns, block_size, scales, block](int64_t row, std::byte* stored) {
    const int64_t first_scale = row / block.rows * CeilDiv(columns, block.columns);
    for (int64_t column = 0; column < columns; column += block_size, stored += sizeof(float) + block_size) {
      const float scale = scales[first_scale + column / block.columns];
      std::memcpy(stored, &scale, sizeof scale);
      std::memcpy(stored + sizeof scale, &bytes[row * columns + column], block_size);
    }
  };
  return module.PutWeight(Cat("f8_", block_size), {.shape = codes.shape, .assemble = assemble});
}

}  // namespace

ScaleBlock ScaleBlock::Read(const Settings& settings, std::string_view key) {
  const std::vector<int64_t> sizes = settings.Integers(key);
  if (sizes.empty()) return {};
  if (sizes.size() == 2 && std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= kMaxWidth)
    return {sizes[0], sizes[1]};
  settings.Reject(Cat(key, " must be two sizes from 1 to ", kMaxWidth));
  return {};
}

absl::Status RewriteFp8(PackedModule& module, std::string_view scales_name, std::span<const ScaleBlock> blocks) {
  if (const std::string_view type = module.TypeOf("weight"); type != "F8_E4M3") {
    return module.Refuse(Cat("weights of the type ", Quoted(type)));
  }
  ASSIGN_OR_RETURN(const StoredTensor codes, module.TakeMatrix("weight", "F8_E4M3"));
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales(scales_name));
  const std::vector<int64_t>& grid = scales.tensor.shape;
  if (scales.size() == 1 || (scales.size() == codes.shape[0] && grid[0] == codes.shape[0])) {
    RETURN_IF_ERROR(module.PutWeight("f8", codes));
    return module.PutRowScales(scales);
  }
  std::optional<ScaleBlock> chosen;
  for (const ScaleBlock block : blocks) {
    // Not the whole shape, as ModelOpt's is [down, 1, across, 1].
    const int64_t down = CeilDiv(codes.shape[0], block.rows);
    if (grid[0] != down || scales.size() != down * CeilDiv(codes.shape[1], block.columns)) continue;
    if (chosen && chosen != block) return module.Refuse("scales that fit two of the config's sizes of block");
    chosen = block;
  }
  if (chosen) return PutBlocks(module, codes, scales, *chosen);
  return module.Misshapen(
      scales.tensor, Cat("one for the tensor, each row or each block of [", codes.shape[0], ", ", codes.shape[1], "]"));
}

absl::StatusOr<Rewrite> TransformersFp8Format(const Settings& settings) {
  const ScaleBlock block = ScaleBlock::Read(settings, "weight_block_size");
  RETURN_IF_ERROR(settings.status());
  return [block](PackedModule& module) {
    if (!module.HasPackedWeight()) return absl::OkStatus();
    // Despite its name, weight_scale_inv multiplies. Tables, and linears saved for vLLM, have the other name.
    return RewriteFp8(module, module.Has("weight_scale") ? "weight_scale" : "weight_scale_inv", {&block, 1});
  };
}

}  // namespace gemcut
