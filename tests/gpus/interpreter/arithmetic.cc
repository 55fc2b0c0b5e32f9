#include <spirv_cross/GLSL.std.450.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/gpus/interpreter/actions.h"
#include "tests/gpus/interpreter/workgroup.h"

namespace gemcut::interpreter {
namespace {

using U = uint32_t;
using S = int32_t;
using F = float;

template <typename Result>
U ToBits(Result value) {
  if constexpr (std::is_same_v<Result, bool>) {
    return value;
  } else {
    return std::bit_cast<U>(value);
  }
}

// Applies a function of `kArity` values of type T in every lane.
template <typename T, size_t kArity, typename Function>
Step::Action InLanes(Function /*function*/) {
  return [](Workgroup& group, const Step& step) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      const U* const operands[] = {group[step.operands[kIndex]]...};
      U* __restrict result = group[step.results[0]];
      const size_t end = group.end();
      for (size_t lane = group.begin(); lane < end; ++lane) {
        result[lane] = ToBits(Function()(std::bit_cast<T>(operands[kIndex][lane])...));
      }
    }(std::make_index_sequence<kArity>());
  };
}

// Inactive threads compute too, so what is undefined must not trap. Doubles divide exactly, and in vectors.
U Quotient(U a, U b) { return static_cast<U>(static_cast<double>(a) / static_cast<double>(std::max(b, 1U))); }
U Magnitude(S a) { return a < 0 ? -static_cast<U>(a) : a; }
U SignedQuotient(S a, S b) { return Quotient(Magnitude(a), Magnitude(b)) * ((a ^ b) < 0 ? -1U : 1U); }

S PackedDot(S a, S b) {
  const auto byte = [](S word, int index) { return (word << (24 - 8 * index)) >> 24; };
  return byte(a, 0) * byte(b, 0) + byte(a, 1) * byte(b, 1) + byte(a, 2) * byte(b, 2) + byte(a, 3) * byte(b, 3);
}

}  // namespace

Step::Action Arithmetic(uint32_t opcode) {
  switch (opcode) {
    case spv::OpCopyObject:
      return InLanes<U, 1>([](U a) { return a; });
    case spv::OpSelect:
      return InLanes<U, 3>([](U condition, U a, U b) { return condition != 0 ? a : b; });
    case spv::OpSNegate:
      return InLanes<U, 1>(std::negate<U>());
    case spv::OpIAdd:
      return InLanes<U, 2>(std::plus<U>());
    case spv::OpISub:
      return InLanes<U, 2>(std::minus<U>());
    case spv::OpIMul:
      return InLanes<U, 2>(std::multiplies<U>());
    case spv::OpUDiv:
      return InLanes<U, 2>([](U a, U b) { return Quotient(a, b); });
    case spv::OpUMod:
      return InLanes<U, 2>([](U a, U b) { return a - Quotient(a, b) * b; });
    case spv::OpSDiv:
      return InLanes<S, 2>([](S a, S b) { return SignedQuotient(a, b); });
    case spv::OpSDot:
      return InLanes<S, 2>([](S a, S b) { return PackedDot(a, b); });
    case spv::OpShiftLeftLogical:
      return InLanes<U, 2>([](U a, U b) { return a << (b & 31); });
    case spv::OpShiftRightLogical:
      return InLanes<U, 2>([](U a, U b) { return a >> (b & 31); });
    case spv::OpShiftRightArithmetic:
      return InLanes<S, 2>([](S a, S b) { return a >> (b & 31); });
    case spv::OpNot:
      return InLanes<U, 1>(std::bit_not<U>());
    case spv::OpLogicalNot:
      return InLanes<U, 1>(std::logical_not<U>());
    case spv::OpLogicalAnd:
    case spv::OpBitwiseAnd:
      return InLanes<U, 2>(std::bit_and<U>());
    case spv::OpLogicalOr:
    case spv::OpBitwiseOr:
      return InLanes<U, 2>(std::bit_or<U>());
    case spv::OpBitwiseXor:
      return InLanes<U, 2>(std::bit_xor<U>());
    case spv::OpLogicalEqual:
    case spv::OpIEqual:
      return InLanes<U, 2>(std::equal_to<U>());
    case spv::OpLogicalNotEqual:
    case spv::OpINotEqual:
      return InLanes<U, 2>(std::not_equal_to<U>());
    case spv::OpULessThan:
      return InLanes<U, 2>(std::less<U>());
    case spv::OpULessThanEqual:
      return InLanes<U, 2>(std::less_equal<U>());
    case spv::OpUGreaterThan:
      return InLanes<U, 2>(std::greater<U>());
    case spv::OpUGreaterThanEqual:
      return InLanes<U, 2>(std::greater_equal<U>());
    case spv::OpSLessThan:
      return InLanes<S, 2>(std::less<S>());
    case spv::OpSLessThanEqual:
      return InLanes<S, 2>(std::less_equal<S>());
    case spv::OpSGreaterThan:
      return InLanes<S, 2>(std::greater<S>());
    case spv::OpSGreaterThanEqual:
      return InLanes<S, 2>(std::greater_equal<S>());
    case spv::OpFNegate:
      return InLanes<F, 1>(std::negate<F>());
    case spv::OpFAdd:
      return InLanes<F, 2>(std::plus<F>());
    case spv::OpFSub:
      return InLanes<F, 2>(std::minus<F>());
    case spv::OpMatrixTimesScalar:
    case spv::OpVectorTimesScalar:
    case spv::OpFMul:
      return InLanes<F, 2>(std::multiplies<F>());
    case spv::OpFDiv:
      return InLanes<F, 2>(std::divides<F>());
    case spv::OpFOrdEqual:
      return InLanes<F, 2>(std::equal_to<F>());
    case spv::OpFOrdNotEqual:
      return InLanes<F, 2>([](F a, F b) { return std::islessgreater(a, b); });
    case spv::OpFUnordNotEqual:
      return InLanes<F, 2>(std::not_equal_to<F>());
    case spv::OpFOrdLessThan:
      return InLanes<F, 2>(std::less<F>());
    case spv::OpFOrdLessThanEqual:
      return InLanes<F, 2>(std::less_equal<F>());
    case spv::OpFOrdGreaterThan:
      return InLanes<F, 2>(std::greater<F>());
    case spv::OpFOrdGreaterThanEqual:
      return InLanes<F, 2>(std::greater_equal<F>());
    case spv::OpIsNan:
      return InLanes<F, 1>([](F a) { return std::isnan(a); });
    case spv::OpConvertSToF:
      return InLanes<S, 1>([](S a) { return static_cast<F>(a); });
    case spv::OpConvertUToF:
      return InLanes<U, 1>([](U a) { return static_cast<F>(a); });
    case spv::OpConvertFToS:
      return InLanes<F, 1>([](F a) { return std::abs(a) < 0x1p31F ? static_cast<S>(a) : INT32_MIN; });
    default:
      return nullptr;
  }
}

Step::Action GlslArithmetic(uint32_t number) {
  switch (number) {
    case GLSLstd450FAbs:
      return InLanes<F, 1>([](F a) { return std::abs(a); });
    case GLSLstd450Floor:
      return InLanes<F, 1>([](F a) { return std::floor(a); });
    case GLSLstd450RoundEven:
      return InLanes<F, 1>([](F a) { return std::nearbyint(a); });
    case GLSLstd450Sqrt:
      return InLanes<F, 1>([](F a) { return std::sqrt(a); });
    case GLSLstd450Exp:
      return InLanes<F, 1>([](F a) { return std::exp(a); });
    case GLSLstd450Exp2:
      return InLanes<F, 1>([](F a) { return std::exp2(a); });
    case GLSLstd450Fma:
      return InLanes<F, 3>([](F a, F b, F c) { return std::fma(a, b, c); });
    case GLSLstd450FMin:
      return InLanes<F, 2>([](F a, F b) { return std::min(a, b); });
    case GLSLstd450FMax:
      return InLanes<F, 2>([](F a, F b) { return std::max(a, b); });
    case GLSLstd450SMin:
      return InLanes<S, 2>([](S a, S b) { return std::min(a, b); });
    case GLSLstd450SMax:
      return InLanes<S, 2>([](S a, S b) { return std::max(a, b); });
    case GLSLstd450UMin:
      return InLanes<U, 2>([](U a, U b) { return std::min(a, b); });
    case GLSLstd450UMax:
      return InLanes<U, 2>([](U a, U b) { return std::max(a, b); });
    default:
      return nullptr;
  }
}

Step::Action HalfToFloat() {
  return InLanes<U, 1>([](U a) { return static_cast<F>(std::bit_cast<_Float16>(static_cast<uint16_t>(a))); });
}

Step::Action FloatToHalf() {
  return InLanes<F, 1>([](F a) { return U{std::bit_cast<uint16_t>(static_cast<_Float16>(a))}; });
}

}  // namespace gemcut::interpreter
