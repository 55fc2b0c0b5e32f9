#include "backends/cpu/simd/instructions.h"

#include <bit>

#include "backends/kernel/math.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

Val AsShortLanes(Val words) { return Bitcast(Int(16, 2 * words.lanes()), words); }

// Multiplies in 16 bits, which hold any one product and which every SIMD unit has, then sums in 32.
Val PortableDot(Val codes, Val activations) {
  const auto sum_pairs = [&](Val halves) {
    const Val words = Bitcast(codes.type(), halves);
    return ShiftRightSigned(words << 16, 16) + ShiftRightSigned(words, 16);
  };
  const Val c = AsShortLanes(codes);
  const Val a = AsShortLanes(activations);
  const Val even = sum_pairs((c & 0xFF) * ShiftRightSigned(a << 8, 8));
  return even + sum_pairs((c >> 8) * ShiftRightSigned(a, 8));
}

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

Val Pinned(const Target& target, Val accumulator) { return InOrder(accumulator, target.has_neon_dot() ? "w" : "v"); }

Val MultiplyAdd(const Target& target, Val a, Val b, Val c) {
  return target.has_fma ? FusedMultiplyAdd(a, b, c) : a * b + c;
}

Val LoadFloats(const Target& target, FloatFormat format, int lanes, Val address) {
  if (format == FloatFormat::kF32) return Load(F32(lanes), address);
  if (format == FloatFormat::kE8M0) {
    return Bitcast(F32(lanes), Max(ZeroExtend(Int(32, lanes), Load(Int(8, lanes), address)) << 23, 1 << 22));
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

bool DotProduct::NeedsSignedCodes(const Target& target, int largest_code) {
  return target.dot == DotInstruction::kMaddubs && largest_code > 127;
}

void DotProduct::Add(Val codes, Val activations) {
  switch (target_->dot) {
    case DotInstruction::kPortable:
      AddToTotal(PortableDot(codes, activations));
      break;
    case DotInstruction::kMaddubs:
      AddInPairs(codes, activations);
      break;
    case DotInstruction::kVnni:
      if (!total_.value()) total_ = kernel::Broadcast(codes.type(), 0);
      total_ = kernel::Intrinsic(Cat("llvm.x86.avx512.vpdpbusd.", 32 * codes.lanes()), codes.type(),
                                 {total_, AsByteLanes(codes), AsByteLanes(activations)});
      total_ = Pinned(*target_, total_);
      break;
    case DotInstruction::kSdot:
    case DotInstruction::kSmmla:
      Bug("Arm's dot products are in neon_steps.cc");
  }
}

// vpmaddubsw adds two products in 16 bits, and two of 255 * 127 would saturate. So 8-bit codes are signed, and their
// sign is moved to the activation.
void DotProduct::AddInPairs(Val codes, Val activations) {
  const bool is_wide = codes.lanes() == 16;
  Val c = AsByteLanes(codes);
  Val a = AsByteLanes(activations);
  if (NeedsSignedCodes(*target_, largest_code_)) {
    a = is_wide ? Select(c < 0, 0 - a, a) : kernel::Intrinsic("llvm.x86.avx2.psign.b", a.type(), {a, c});
    c = Select(c < 0, 0 - c, c);
  }
  const Val pairs = kernel::Intrinsic(is_wide ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw",
                                      Int(16, 2 * codes.lanes()), {c, a});
  narrow_ = Pinned(*target_, narrow_terms_++ == 0 ? pairs : narrow_ + pairs);
  const int largest_pair = 2 * std::min(largest_code_, 128) * 128;
  if ((narrow_terms_ + 1) * largest_pair > INT16_MAX) Widen();
}

void DotProduct::Widen() {
  const int lanes = narrow_.lanes() / 2;
  AddToTotal(kernel::Intrinsic(lanes == 16 ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd", Int(32, lanes),
                               {narrow_, kernel::Broadcast(narrow_.type(), 1)}));
  total_ = Pinned(*target_, total_);
  narrow_terms_ = 0;
}

void DotProduct::AddToTotal(Val sums) { total_ = total_.value() ? total_ + sums : sums; }

Val DotProduct::Total() {
  if (narrow_terms_ > 0) Widen();
  return total_;
}

}  // namespace gemcut::cpu
