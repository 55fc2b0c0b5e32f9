#include "backends/cpu/matmul/neon_codes.h"

#include <bit>

namespace gemcut::cpu {
namespace {

using kernel::Int;

Val Field(Val bytes, int bit, int bits) { return (bytes >> bit) & ((1 << bits) - 1); }

Val ShiftAndInsert(std::string_view instruction, Val into, Val from, int distance) {
  return kernel::Intrinsic(Cat("llvm.aarch64.neon.", instruction), into.type(),
                           {into, from, kernel::Broadcast(Int(32), distance)});
}

// A table lookup turns a nibble of the upper bit plane into the top bits of the number, minus the zero point and
// sign-extended. One shift-and-insert then joins those to the lower bit plane's bits, and masks them too.
Val JoinBitPlanes(const Target& target, const Encoding& encoding, const BlockReader& block, int quad) {
  const BitPlane lower = BitPlane::Of(encoding.bits, static_cast<int>(std::bit_floor<unsigned>(encoding.bits)));
  const BitPlane upper = BitPlane::Of(encoding.bits, encoding.bits - lower.bits);
  GEMCUT_CHECK(std::has_single_bit<unsigned>(upper.bits) && encoding.zero_point % (1 << lower.bits) == 0);
  const int lower_at = lower.BitOf(quad);
  const int upper_at = upper.BitOf(quad);

  std::array<uint8_t, 16> tops;
  for (int nibble = 0; nibble < 16; ++nibble) {
    const int top = (nibble >> upper_at % 4) % (1 << upper.bits) - (encoding.zero_point >> lower.bits);
    tops[nibble] = lower_at == 0 ? top : top << lower.bits;
  }
  const Val nibbles = Field(AsByteLanes(block.BitPlaneWord(upper, quad)), upper_at / 4 * 4, 4);
  const Val top = AsByteLanes(LookUpBytes(target, tops, Bitcast(Int(32, 4), nibbles)));
  const Val rest = AsByteLanes(block.BitPlaneWord(lower, quad));
  if (lower_at == 0) return ShiftAndInsert("vsli", rest, top, lower.bits);
  return ShiftAndInsert("vsri", top, rest << (8 - lower.bits - lower_at), 8 - lower.bits);
}

bool HasOneBitPlane(const Encoding& encoding) { return std::has_single_bit<unsigned>(encoding.bits); }

}  // namespace

int CodeSurplus(const Encoding& encoding) {
  return HasOneBitPlane(encoding) && encoding.bits < 8 && encoding.table.empty() ? encoding.zero_point : 0;
}

Val SignedCodes(const Target& target, const Encoding& encoding, const BlockReader& block, int quad) {
  if (!HasOneBitPlane(encoding)) return JoinBitPlanes(target, encoding, block, quad);
  const BitPlane bit_plane = BitPlane::Of(encoding.bits, encoding.bits);
  const Val codes = Field(AsByteLanes(block.BitPlaneWord(bit_plane, quad)), bit_plane.BitOf(quad), bit_plane.bits);
  if (encoding.table.empty()) return codes - (encoding.zero_point - CodeSurplus(encoding));
  std::array<uint8_t, 16> numbers;
  std::ranges::copy(encoding.table, numbers.begin());
  return AsByteLanes(LookUpBytes(target, numbers, Bitcast(Int(32, 4), codes)));
}

}  // namespace gemcut::cpu
