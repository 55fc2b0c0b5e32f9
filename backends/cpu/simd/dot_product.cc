#include "backends/cpu/simd/dot_product.h"

namespace gemcut::cpu {
namespace {

using kernel::Int;

// Multiplies in 16 bits, which hold any one product and which every SIMD unit has, then sums in 32.
Val PortableDot(Val codes, Val activations) {
  const Val c = AsShortLanes(codes);
  const Val a = AsShortLanes(activations);
  const Val even = SumHalves(Bitcast(codes.type(), (c & 0xFF) * ShiftRightSigned(a << 8, 8)));
  return even + SumHalves(Bitcast(codes.type(), (c >> 8) * ShiftRightSigned(a, 8)));
}

}  // namespace

bool DotProduct::NeedsSignedCodes(const Target& target, int largest_code) {
  return target.dot == DotInstruction::kMaddubs && largest_code > 127;
}

void DotProduct::Centre(int centre, Val negated_sums, int quads) {
  if (target_->dot != DotInstruction::kMaddubs) {
    total_ = negated_sums * centre;
  } else if (std::max(centre, largest_code_ - centre) * kMaxInt8 * 2 * quads <= INT16_MAX) {
    narrow_ = negated_sums * centre;  // It may wrap around on the way, but ends within 16 bits.
    ends_in_range_ = true;
  } else {
    total_ = SumPairs(negated_sums, kernel::Broadcast(negated_sums.type(), centre));
  }
}

void DotProduct::MultiplyBy(Val multiplier) {
  GEMCUT_CHECK(!total_.value());
  multiplier_ = multiplier;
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
  narrow_ = Pinned(*target_, narrow_.value() ? narrow_ + pairs : pairs);
  ++narrow_terms_;
  const int largest_pair = 2 * std::min(largest_code_, 128) * 128;
  if (!ends_in_range_ && (narrow_terms_ + 1) * largest_pair > INT16_MAX) Widen();
}

Val DotProduct::SumPairs(Val shorts, Val factors) {
  const int lanes = shorts.lanes() / 2;
  return kernel::Intrinsic(lanes == 16 ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd", Int(32, lanes),
                           {shorts, factors});
}

void DotProduct::Widen() {
  const Val factors = multiplier_.value() ? AsShortLanes(multiplier_) : kernel::Broadcast(narrow_.type(), 1);
  AddToTotal(SumPairs(narrow_, factors));
  total_ = Pinned(*target_, total_);
  narrow_ = {};
  narrow_terms_ = 0;
}

void DotProduct::AddToTotal(Val sums) { total_ = total_.value() ? total_ + sums : sums; }

Val DotProduct::Total() {
  if (narrow_terms_ > 0) Widen();
  return total_;
}

}  // namespace gemcut::cpu
