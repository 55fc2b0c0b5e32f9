// Unpacks and packs the bit fields of a word, lowest bits first.
#pragma once

#include "backends/gpu/simt/workgroup.h"
#include "ir/encodings/encoding.h"

namespace gemcut::gpu {

inline constexpr int64_t kEachByte = 0x01010101;

inline Val Field(Val word, Val shift, int bits) { return bits == 32 ? word : (word >> shift) & ((1 << bits) - 1); }
inline Val SignedField(Val word, int shift, int bits) {
  return ShiftRightSigned(word << (32 - bits - shift), 32 - bits);
}

inline Vals SignedBytes(Val word) {
  Vals bytes(4);
  for (int i = 0; i < 4; ++i) bytes[i] = ToFloat(SignedField(word, 8 * i, 8));
  return bytes;
}

inline Vals UnsignedBytes(Val word) {
  Vals bytes(4);
  for (int i = 0; i < 4; ++i) bytes[i] = ToFloat(Field(word, 8 * i, 8));
  return bytes;
}

inline Val PackBytes(const Vals& bytes) {
  return (bytes[0] & 0xFF) | (bytes[1] & 0xFF) << 8 | (bytes[2] & 0xFF) << 16 | bytes[3] << 24;
}

// Reads four E4M3 bytes as f16s, and so gives f32s that are kE4M3OverHalf times too small.
inline Vals E4M3BytesAsHalves(Workgroup& workgroup, Val word) {
  const auto from_high_bytes = [&](Val bytes) {
    const Val magnitudes = (bytes >> 1) & 0x3F803F80;
    const Val nans = (magnitudes + 0x00800080) & 0x40004000;  // Only a NaN's magnitude carries this far.
    return workgroup.UnpackHalves(magnitudes | nans | (bytes & int64_t{0x80008000}));
  };
  const Vals even = from_high_bytes(word << 8);
  const Vals odd = from_high_bytes(word);
  return {even[0], odd[0], even[1], odd[1]};
}

// values[index], for an index that is known only when the shader runs.
inline Val Pick(llvm::ArrayRef<Val> values, Val index) {
  Val picked = values.front();
  for (int i = 1; i < std::ssize(values); ++i) picked = Select(Equal(index, i), values[i], picked);
  return picked;
}

// sum + a[0] * b[0] + a[1] * b[1]...
inline Val AddProducts(Val sum, llvm::ArrayRef<Val> a, llvm::ArrayRef<Val> b) {
  for (const auto [x, y] : llvm::zip_equal(a, b)) sum = FusedMultiplyAdd(x, y, sum);
  return sum;
}

}  // namespace gemcut::gpu
