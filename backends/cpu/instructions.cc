#include "backends/cpu/instructions.h"

#include "backends/kernel/math.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

Val AsBytes(Val words) { return Bitcast(Int(8, 4 * words.lanes()), words); }
Val AsHalves(Val words) { return Bitcast(Int(16, 2 * words.lanes()), words); }

// Left to itself, LLVM finishes one sum of a tile before it starts the next, and spills the operands that they share.
Val Pinned(Val sum) { return InOrder(sum, "v"); }

// Multiplies in 16 bits, which hold any one product and which every SIMD unit has, then sums in 32.
Val PortableDot(Val codes, Val activations) {
  const auto sum_pairs = [&](Val halves) {
    const Val words = Bitcast(codes.type(), halves);
    return ShiftRightSigned(words << 16, 16) + ShiftRightSigned(words, 16);
  };
  const Val c = AsHalves(codes);
  const Val a = AsHalves(activations);
  const Val even = sum_pairs((c & 0xFF) * ShiftRightSigned(a << 8, 8));
  return even + sum_pairs((c >> 8) * ShiftRightSigned(a, 8));
}

}  // namespace

Val MultiplyAdd(const Target& target, Val a, Val b, Val c) {
  return target.has_fma ? FusedMultiplyAdd(a, b, c) : a * b + c;
}

Val LoadFloats(const Target& target, FloatFormat format, int lanes, Val address) {
  if (format == FloatFormat::kF32) return Load(F32(lanes), address);
  if (format == FloatFormat::kF16 && target.has_f16) return Convert(F32(lanes), Load(kernel::F16(lanes), address));
  const Val bits = Load(Int(16, lanes), address);
  if (format == FloatFormat::kF16) return HalfBitsToFloat(bits);
  return Bitcast(F32(lanes), ZeroExtend(Int(32, lanes), bits) << 16);
}

Val ToStored(const Target& target, FloatFormat format, Val values) {
  if (format == FloatFormat::kF32) return values;
  GEMCUT_CHECK(format == FloatFormat::kF16);
  if (!target.has_f16) return FloatToHalfBits(values);
  return Bitcast(Int(16, values.lanes()), Convert(kernel::F16(values.lanes()), values));
}

bool DotProduct::CentresCodes(const Target& target, int code_bits) {
  return target.dot == DotInstruction::kAvx2 && code_bits == 8;
}

void DotProduct::Add(Val codes, Val activations) {
  switch (target_->dot) {
    case DotInstruction::kPortable:
      AddToTotal(PortableDot(codes, activations));
      break;
    case DotInstruction::kAvx2:
      AddOnAvx2(codes, activations);
      break;
    case DotInstruction::kVnni:
      if (!total_.value()) total_ = kernel::Spread(codes.type(), 0);
      total_ = kernel::Intrinsic("llvm.x86.avx512.vpdpbusd.512", codes.type(),
                                 {total_, AsBytes(codes), AsBytes(activations)});
      total_ = Pinned(total_);
      break;
  }
}

// vpmaddubsw adds two products in 16 bits. Two of 255 * 127 would saturate, so 8-bit codes are centred and hand their
// sign to the activation.
void DotProduct::AddOnAvx2(Val codes, Val activations) {
  Val c = AsBytes(codes);
  Val a = AsBytes(activations);
  if (CentresCodes(*target_, code_bits_)) {
    c = c ^ 0x80;
    a = kernel::Intrinsic("llvm.x86.avx2.psign.b", a.type(), {a, c});
    c = Select(c < 0, 0 - c, c);
  }
  const Val pairs = kernel::Intrinsic("llvm.x86.avx2.pmadd.ub.sw", Int(16, 16), {c, a});
  narrow_ = Pinned(narrow_terms_++ == 0 ? pairs : narrow_ + pairs);
  const int largest_pair = 2 * std::min((1 << code_bits_) - 1, 128) * 127;
  if ((narrow_terms_ + 1) * largest_pair > INT16_MAX) Widen();
}

void DotProduct::Widen() {
  AddToTotal(kernel::Intrinsic("llvm.x86.avx2.pmadd.wd", Int(32, 8), {narrow_, kernel::Spread(narrow_.type(), 1)}));
  total_ = Pinned(total_);
  narrow_terms_ = 0;
}

void DotProduct::AddToTotal(Val sums) { total_ = total_.value() ? total_ + sums : sums; }

Val DotProduct::Total() {
  if (narrow_terms_ > 0) Widen();
  return total_;
}

}  // namespace gemcut::cpu
