// Vector quantization, in which one stored index stands for the codes of several consecutive weights.
#pragma once

#include "ir/encodings/encoding.h"

namespace gemcut {

// An entry has a digit for each of its weights. A weight's code is that digit, plus kSignInCode if its sign is set. The
// encoding's table then gives the code's number, so a sign need not negate it.
inline constexpr int kSignInCode = 8;

// A subblock is 32 consecutive weights, and an octet is eight. Block::signs has a word for each subblock.
inline constexpr int kOctetsPerSubblock = 4;

// What the bits of such a word mean, from the lowest.
enum class SignFormat {
  kPerWeight,
  kEvenParity,  // An octet has seven, and its last sign makes the number that are set even.
  kPerOctet,
  kPerSubblock,
};

struct Codebook {
  std::string_view name;              // Codebooks of one name have the same entries.
  std::span<const uint16_t> entries;  // A power of two of them. Each is `width` digits, the first in the lowest bits.
  int width;                          // 4 or 8.
  SignFormat signs;

  int Digit(int index, int weight) const { return entries[index] >> weight * (16 / width) & ((1 << 16 / width) - 1); }
  int index_bits() const;
  int sign_bits() const;  // Of a subblock.

  // The signs of one octet, with a bit for each weight. `stored` is its subblock's word.
  uint32_t SignsOf(uint32_t stored, int octet) const;
};

// Sets the codes of a block from its indices and signs.
void LookUpCodes(const Encoding& encoding, Block& block);

}  // namespace gemcut
