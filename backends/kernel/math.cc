#include "backends/kernel/math.h"

#include <numbers>

#include "ir/dialect/dialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut::kernel {
namespace {

// Adding one of these leaves a number rounded to an integer, which is then the low bits of the sum.
constexpr double kRoundF32 = 0x1.8p23;
constexpr double kRoundF64 = 0x1.8p52;

constexpr int64_t kSignBit = 0x80000000;

Val BitsOf(Val x) { return Bitcast(Int(32, x.lanes()), x); }
Val FromBits(Val bits) { return Bitcast(F32(bits.lanes()), bits); }

thread_local bool is_fusing = false;

Val MulAdd(Val a, Val b, Val c) { return is_fusing ? FusedMultiplyAdd(a, b, c) : a * b + c; }

double Factorial(int n) { return n <= 1 ? 1 : n * Factorial(n - 1); }

// The sum of x^i / (first + i * stride)! for i below `terms`.
Val Series(Val x, int first, int stride, int terms) {
  Val sum = 1 / Factorial(first + (terms - 1) * stride);
  for (int i = terms - 2; i >= 0; --i) sum = MulAdd(sum, x, 1 / Factorial(first + i * stride));
  return sum;
}

Val TimesSigmoid(Val x, Val minus_argument) { return Select(minus_argument > 88, 0, x / (Exp(minus_argument) + 1)); }

// The cosine and sine of the angle plus `quadrants` times pi / 2.
std::pair<Val, Val> RotateByQuadrants(Val cos, Val sin, Val quadrants) {
  const Val even = Equal(quadrants & 1, 0);
  const auto negate_in_lower_half = [](Val value, Val quadrant) {
    return FromBits(BitsOf(value) ^ ((quadrant & 2) << 30));
  };
  return {negate_in_lower_half(Select(even, cos, sin), quadrants + 1),
          negate_in_lower_half(Select(even, sin, cos), quadrants)};
}

}  // namespace

FusedPolynomials::FusedPolynomials(bool has_fma) : outer_(std::exchange(is_fusing, has_fma)) {}
FusedPolynomials::~FusedPolynomials() { is_fusing = outer_; }

// exp(x) = 2^n * exp(x - n ln 2). The high part of ln 2 has few bits, so its product with n is exact.
Val Exp(Val x) {
  constexpr double kLn2High = 0x1.62ep-1;
  const Val bounded = Max(Min(x, 88), -87);
  const Val shifted = MulAdd(bounded, std::numbers::log2e, kRoundF32);
  const Val n = shifted - kRoundF32;
  const Val rest = MulAdd(n, kLn2High - std::numbers::ln2, MulAdd(n, -kLn2High, bounded));
  const Val power = FromBits((BitsOf(shifted) + 127) << 23);
  return Select(x < -87, 0, Series(rest, 0, 1, 8) * power);
}

Val Tanh(Val x) {
  const Val magnitude = FromBits(BitsOf(x) & ~kSignBit);
  const Val e = Exp(magnitude * -2);
  const Val far = FromBits(BitsOf((1 - e) / (1 + e)) | (BitsOf(x) & kSignBit));
  // Near 0, 1 - e has lost its leading digits.
  const Val square = x * x;
  const Val near = x + x * square * ((square * (-17.0 / 315) + 2.0 / 15) * square - 1.0 / 3);
  return Select(magnitude < 0.125, near, far);
}

Val Silu(Val x) { return TimesSigmoid(x, x * -1); }

// (1 + tanh(u)) / 2 is sigmoid(2u).
Val GeluTanh(Val x) {
  constexpr double kFactor = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return TimesSigmoid(x, x * MulAdd(x * x, kFactor * 0.044715, kFactor));
}

// The normal distribution's tail beyond |x|, by Abramowitz and Stegun's formula 26.2.17, which is within 7.5e-8.
Val GeluErf(Val x) {
  const Val t = 1 / MulAdd(FromBits(BitsOf(x) & ~kSignBit), 0.2316419, 1);
  Val series = 1.330274429;
  for (const double coefficient : {-1.821255978, 1.781477937, -0.356563782, 0.319381530})
    series = MulAdd(series, t, coefficient);
  series = series * t;
  const Val tail = Exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2) * series;
  return x * Select(x < 0, tail, 1 - tail);
}

Val Round(Val x) { return x + kRoundF32 - kRoundF32; }

// The range reduction is in f64, so that an angle of millions of radians keeps its fraction.
std::pair<Val, Val> CosSin(Val x) {
  const int lanes = x.lanes();
  const Val angle = Convert(F64(lanes), x);
  const Val shifted = angle * (2 / std::numbers::pi) + kRoundF64;
  const Val rest = angle - (shifted - kRoundF64) * (std::numbers::pi / 2);
  const Val minus_square = rest * rest * -1;
  const Val cos = Convert(F32(lanes), Series(minus_square, 0, 2, 7));
  const Val sin = Convert(F32(lanes), Series(minus_square, 1, 2, 6) * rest);
  return RotateByQuadrants(cos, sin, Convert(Int(32, lanes), Bitcast(Int(64, lanes), shifted)));
}

// The range reduction counts in 2^-32 of a revolution, so that full revolutions overflow out of an i32.
std::pair<Val, Val> CosSinWithoutF64(Val x) {
  constexpr double kPerRadian = 0x1p31 / std::numbers::pi;
  constexpr auto kIntegerPerRadian = static_cast<int64_t>(kPerRadian);
  const Val radians = Convert(Int(32, x.lanes()), x);
  const Val truncated = Convert(x.type(), radians);
  const Val small = truncated * (kPerRadian - kIntegerPerRadian) + (x - truncated) * kPerRadian;
  const Val count = radians * kIntegerPerRadian + Convert(radians.type(), small);
  const Val quadrants = (count + (1 << 29)) >> 30;
  const Val rest = Convert(x.type(), count - (quadrants << 30)) * (1 / kPerRadian);
  const Val minus_square = rest * rest * -1;
  const Val cos = Series(minus_square, 0, 2, 6);
  return RotateByQuadrants(cos, Series(minus_square, 1, 2, 5) * rest, quadrants);
}

Val RoundedBits(Val x) { return BitsOf(x + kRoundF32); }

Val Reduce(Val vector, Val (*combine)(Val, Val)) {
  for (int half = vector.lanes() / 2; half > 0; half /= 2) {
    const Val low = Shuffle(vector, vector, half, [](int i) { return i; });
    const Val high = Shuffle(vector, vector, half, [&](int i) { return half + i; });
    vector = combine(low, high);
  }
  return Lane(vector, 0);
}

Val HalfBitsToFloat(Val bits) {
  const Val wide = ZeroExtend(Int(32, bits.lanes()), bits);
  const Val magnitude = wide & 0x7FFF;
  const Val normal = (magnitude << 13) + ((127 - 15) << 23);
  const Val subnormal = BitsOf(Convert(F32(bits.lanes()), magnitude) * 0x1p-24);
  const Val finite = Select(magnitude < 0x400, subnormal, normal);
  return FromBits(Select(magnitude >= 0x7C00, normal | 0x7F800000, finite) | ((wide & 0x8000) << 16));
}

Val FloatToHalfBits(Val x) {
  const Val magnitude = BitsOf(x) & ~kSignBit;
  const Val normal = (magnitude - ((127 - 15) << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  const Val subnormal = RoundedBits(FromBits(magnitude) * 0x1p24) & 0x7FF;
  const Val number = Select(magnitude < ((127 - 14) << 23), subnormal, Min(normal, 0x7C00));
  return Select(magnitude > 0x7F800000, 0x7E00, number) | ((BitsOf(x) >> 16) & 0x8000);
}

Val FloatToE4M3Bits(Val x) {
  const Val magnitude = BitsOf(x) & ~kSignBit;
  const Val normal = (magnitude - ((127 - 7) << 23) + 0x7FFFF + ((magnitude >> 20) & 1)) >> 20;
  const Val subnormal = RoundedBits(FromBits(magnitude) * 0x1p9) & 0xF;
  return Select(magnitude < ((127 - 6) << 23), subnormal, normal) | ((BitsOf(x) >> 24) & 0x80);
}

Val PointwiseValue(mlir::Operation* op, const Vals& x) {
  return llvm::TypeSwitch<mlir::Operation*, Val>(op)
      .Case([&](ir::AddOp) { return x[0] + x[1]; })
      .Case([&](ir::SubOp) { return x[0] - x[1]; })
      .Case([&](ir::MulOp) { return x[0] * x[1]; })
      .Case([&](ir::DivOp) { return x[0] / x[1]; })
      .Case([&](ir::MinOp) { return Min(x[0], x[1]); })
      .Case([&](ir::MaxOp) { return Max(x[0], x[1]); })
      .Case([&](ir::RoundDivOp) { return Round(Max(Min(x[0] / x[1], INT8_MAX), INT8_MIN)); })
      .Case([&](ir::ScaleOp scale) { return x[0] * scale.amount(); })
      .Case([&](ir::ShiftOp shift) { return x[0] + shift.amount(); })
      .Case([&](ir::RsqrtOp) { return 1 / Sqrt(x[0]); })
      .Case([&](ir::ExpOp) { return Exp(x[0]); })
      .Case([&](ir::TanhOp) { return Tanh(x[0]); })
      .Case([&](ir::SiluOp) { return Silu(x[0]); })
      .Case([&](ir::GeluTanhOp) { return GeluTanh(x[0]); })
      .Case([&](ir::GeluErfOp) { return GeluErf(x[0]); })
      .DefaultUnreachable();
}

}  // namespace gemcut::kernel
