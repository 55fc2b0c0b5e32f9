// The memory layouts of a GPU's matrices, activations and KV caches. Kernels address them in words of 32 bits.
#pragma once

#include <limits>

#include "backends/gpu/planes/layout.h"
#include "ir/dialect/values.h"
#include "runtime/artifact/format.h"
#include "runtime/artifact/step_constants.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::gpu {

inline PlaneLayout LayoutOf(ir::MatrixType type) { return {type.getEncoding(), type.getColumns()}; }

// A matrix that is too large for one binding is bound a range of units at a time. A unit is kRowsPerUnit rows, or one
// expert.
inline int64_t UnitRows(ir::MatrixType type) {
  return type.getExperts() == 0 ? kRowsPerUnit : RoundUp(type.getRows(), kRowsPerUnit);
}
inline int64_t Units(ir::MatrixType type) {
  return type.getExperts() == 0 ? CeilDiv(type.getRows(), kRowsPerUnit) : type.getExperts();
}

// A head row is one head of one row, or all of a row that has no heads. If it is quantized, it has its codes, and then
// two words for each subblock: the scale, and the sum of the first 16 codes plus 65536 times that of the others. In i8,
// the scale is 0, or NaN if any element is.
inline int64_t HeadRowWords(mlir::Type type) {
  if (mlir::cast<mlir::RankedTensorType>(type).getRank() == 1 && !ir::IsWeight(type)) return 1;  // One index.
  const int64_t width = ir::HasKeys(type) ? 1 : ir::LastAxis(type);
  return ir::IsQuantized(type) ? RoundUp(width / 4 + width / kSubblockInputs * 2, 4) : width;
}

// Rows follow each other without gaps. For scores, this is the words for each key.
inline int64_t RowWords(mlir::Type type) { return ir::HeadCount(type) * HeadRowWords(type); }

// The running maximum of an online softmax that has seen no key, and so the maximum that an empty split stores. It is
// finite, so that the difference of two maxima is never NaN.
inline constexpr double kInitialMaxScore = std::numeric_limits<float>::lowest() / 2;

// A KV page has, for each head, its keys as [chunk of 16 bytes][64] and then its values as [64][head size]. So a thread
// holds one key when scoring and one quad when summing values, and the loads of both are coalesced. An 8-bit cache then
// has the keys' scales and the values' scales, both f32 [blocks][64]. Heads are padded with zeros.
struct PageLayout {
  explicit PageLayout(ir::CacheType type)
      : quad_words(static_cast<int>(type.getElementType().getIntOrFloatBitWidth() / 8)),
        quads(RoundUp(type.getHeadDim(), quad_words == 1 ? ir::kQ8BlockSize : 8) / 4),
        blocks(quad_words == 1 ? quads / kQuadsPerSubblock : 0),
        values_at(kPageTokens * quads * quad_words),
        key_scales_at(2 * values_at),
        value_scales_at(key_scales_at + blocks * kPageTokens),
        head_words(value_scales_at + blocks * kPageTokens),
        page_words(type.getHeads() * head_words) {}

  int quad_words;
  int64_t quads;
  int64_t blocks;
  int64_t values_at, key_scales_at, value_scales_at;
  int64_t head_words;
  int64_t page_words;
};

}  // namespace gemcut::gpu
