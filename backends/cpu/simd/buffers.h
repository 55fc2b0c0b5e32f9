// The memory layouts of the CPU's matrices, activations and KV caches.
#pragma once

#include "backends/cpu/panels/layout.h"
#include "backends/cpu/simd/target.h"
#include "ir/dialect/values.h"
#include "runtime/artifact/step_constants.h"

namespace gemcut::cpu {

// The layout of a packed matrix. In a stack, expert e starts at packed row e * RoundUp(rows, kStripRows).
inline PanelLayout LayoutOf(ir::MatrixType type) {
  return PanelLayout(type.getEncoding(), type.getLayout() == ir::Layout::kLines ? 1 : kPanelRows);
}

// The byte offsets in a block of 32 q8 activations. A change here needs a new kCpuKernelRevision.
//
// kSum is the f32 sum of the dequantized values, which multiplies the weights' offset. kCodeSums is minus the sum of
// the codes, which multiplies their zero point, and kHalfCodeSums is the same for the first 16 codes.
//
// In an i8 row kSum is an i32, there are no other sums, and the scale field is 0, or NaN if any element is.
struct Q8Block {
  static constexpr int kCodes = 0;
  static constexpr int kScale = 32;
  static constexpr int kSum = 36;
  static constexpr int kCodeSums = 40;
  static constexpr int kHalfCodeSums = 44;
  static constexpr int kBytes = 48;

  // A sum of codes is an i32 or, to match vpmaddubsw, two i16: for the first two codes of each quad, and for the last
  // two.
  static bool HasPairSums(const Target& target) { return target.dot == DotInstruction::kMaddubs; }
};

// An artifact records this, so that `verify` reads only the buffers whose layout it knows.
inline constexpr uint32_t kCpuKernelRevision = 1;

// The bytes of `elements` consecutive elements of a tensor.
inline int64_t SpanBytes(mlir::Type type, int64_t elements) {
  return ir::IsQuantized(type) ? elements / ir::kQ8BlockSize * Q8Block::kBytes : elements * 4;
}

// Rows follow each other without gaps. For scores, this is the bytes for each key.
inline int64_t RowBytes(mlir::Type type) {
  if (mlir::cast<mlir::RankedTensorType>(type).getRank() == 1 && !ir::IsWeight(type)) return 4;  // One index.
  return SpanBytes(type, ir::HeadCount(type) * (ir::HasKeys(type) ? 1 : ir::LastAxis(type)));
}

inline constexpr int64_t kCacheLineBytes = 64;

// A KV page has, for each head, its keys as [head size][64] and then its values as [64][head size]. So a lane holds one
// key when scoring and one element when summing values, and neither product needs a sum across lanes. An 8-bit cache
// then has the keys' scales and the values' scales, both f32 [blocks][64].
struct PageLayout {
  explicit PageLayout(ir::CacheType type)
      : element_bytes(type.getElementType().getIntOrFloatBitWidth() / 8),
        blocks(element_bytes == 1 ? llvm::divideCeilSigned(type.getHeadDim(), ir::kQ8BlockSize) : 0),
        values_at(kPageTokens * type.getHeadDim() * element_bytes),
        key_scales_at(2 * values_at),
        value_scales_at(key_scales_at + blocks * kPageTokens * 4),
        head_bytes(value_scales_at + blocks * kPageTokens * 4),
        page_bytes(type.getHeads() * head_bytes) {}

  int64_t element_bytes;
  int64_t blocks;
  int64_t values_at, key_scales_at, value_scales_at;
  int64_t head_bytes;
  int64_t page_bytes;
};

}  // namespace gemcut::cpu
