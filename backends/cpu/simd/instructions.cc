#include "backends/cpu/simd/instructions.h"

#include <bit>

#include "backends/kernel/math.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

Val WidenHalves(const Target& target, Val bits) {
  return target.has_f16 ? Convert(F32(bits.lanes()), Bitcast(kernel::F16(bits.lanes()), bits)) : HalfBitsToFloat(bits);
}

// A binary tree of selects, with one level for each bit of the indices.
Val PortableLookUp(std::span<const uint8_t> table, Val indices) {
  if (table.size() == 1) return kernel::Broadcast(indices.type(), int{static_cast<int8_t>(table.front())});
  const int half = static_cast<int>(table.size() / 2);
  const Val low = PortableLookUp(table.first(half), indices);
  const Val high = PortableLookUp(table.last(half), indices);
  return low ^ ((low ^ high) & Convert(indices.type(), (indices & half) > 0));
}

}  // namespace

Val AsByteLanes(Val vector) {
  const auto type = mlir::cast<mlir::VectorType>(vector.type());
  return Bitcast(Int(8, vector.lanes() * static_cast<int>(type.getElementTypeBitWidth()) / 8), vector);
}

Val AsShortLanes(Val words) { return Bitcast(Int(16, 2 * words.lanes()), words); }

Val SumHalves(Val words) { return ShiftRightSigned(words << 16, 16) + ShiftRightSigned(words, 16); }

Val Pinned(const Target& target, Val accumulator) { return InOrder(accumulator, target.has_neon_dot() ? "w" : "v"); }

Val MultiplyAdd(const Target& target, Val a, Val b, Val c) {
  return target.has_fma ? FusedMultiplyAdd(a, b, c) : a * b + c;
}

Val LoadFloats(const Target& target, FloatFormat format, int lanes, Val address) {
  if (format == FloatFormat::kF32) return Load(F32(lanes), address);
  if (format == FloatFormat::kE8M0) {
    return Bitcast(F32(lanes), Max(ZeroExtend(Int(32, lanes), Load(Int(8, lanes), address)) << 23, 1 << 22));
  }
  if (format == FloatFormat::kE4M3) {
    return E4M3AsHalves(target, Load(Int(8, lanes), address), /*may_be_nan=*/true) * kE4M3OverHalf;
  }
  const Val bits = Load(Int(16, lanes), address);
  if (format == FloatFormat::kF16) return WidenHalves(target, bits);
  return Bitcast(F32(lanes), ZeroExtend(Int(32, lanes), bits) << 16);
}

// The shift leaves a copy of the sign in the exponent's top bit, which must become 1 for a NaN and otherwise 0. Adding
// 0x80 carries into that bit only for a NaN.
Val E4M3AsHalves(const Target& target, Val bytes, bool may_be_nan) {
  const Val moved = Convert(Int(16, bytes.lanes()), bytes) << 7;
  return WidenHalves(target, may_be_nan ? moved ^ ((moved + 0x80) & 0x4000) : moved & 0xBF80);
}

Val ToStored(const Target& target, FloatFormat format, Val values) {
  if (format == FloatFormat::kF32) return values;
  GEMCUT_CHECK(format == FloatFormat::kF16);
  if (!target.has_f16) return Convert(Int(16, values.lanes()), FloatToHalfBits(values));
  return Bitcast(Int(16, values.lanes()), Convert(kernel::F16(values.lanes()), values));
}

Val LookUpBytes(const Target& target, const std::array<uint8_t, 16>& table, Val words) {
  if (words.lanes() == 0) return Lane(LookUpBytes(target, table, Broadcast(Int(32, 4), words)), 0);
  const Val indices = AsByteLanes(words);
  if (target.dot == DotInstruction::kPortable) return Bitcast(words.type(), PortableLookUp(table, indices));
  // Each 16 bytes of a register look in their own copy of the table.
  const auto [low, high] = std::bit_cast<std::array<int64_t, 2>>(table);
  const Val copies = Shuffle(kernel::Broadcast(Int(64, 1), low), kernel::Broadcast(Int(64, 1), high), words.lanes() / 2,
                             [](int i) { return i % 2; });
  const char* shuffle = target.has_neon_dot() ? "llvm.aarch64.neon.tbl1"
                        : words.lanes() == 4  ? "llvm.x86.ssse3.pshuf.b.128"
                        : words.lanes() == 8  ? "llvm.x86.avx2.pshuf.b"
                                              : "llvm.x86.avx512.pshuf.b.512";
  return Bitcast(words.type(), kernel::Intrinsic(shuffle, indices.type(), {Bitcast(indices.type(), copies), indices}));
}

}  // namespace gemcut::cpu
