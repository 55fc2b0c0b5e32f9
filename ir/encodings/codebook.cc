#include "ir/encodings/codebook.h"

#include <bit>

namespace gemcut {

int Codebook::index_bits() const { return std::countr_zero(entries.size()); }

int Codebook::sign_bits() const {
  if (signs == SignFormat::kPerSubblock) return 1;
  return kOctetsPerSubblock * (signs == SignFormat::kPerWeight ? 8 : signs == SignFormat::kEvenParity ? 7 : 1);
}

uint32_t Codebook::SignsOf(uint32_t stored, int octet) const {
  const uint32_t own = stored >> octet * sign_bits() / kOctetsPerSubblock;
  if (signs == SignFormat::kPerWeight) return own & 0xFF;
  if (signs == SignFormat::kEvenParity) return (own & 0x7F) | std::popcount(own & 0x7F) % 2 << 7;
  return (own & 1) * 0xFF;
}

void LookUpCodes(const Encoding& encoding, Block& block) {
  const Codebook codebook = *encoding.codebook;
  for (int first = 0, entry = 0; first < encoding.block_size; first += codebook.width, ++entry) {
    const uint32_t signs = codebook.SignsOf(block.signs[first / 32], first % 32 / 8) >> first % 8;
    for (int i = 0; i < codebook.width; ++i) {
      block.codes[first + i] = codebook.Digit(block.indices[entry], i) + (signs >> i & 1) * kSignInCode;
    }
  }
}

}  // namespace gemcut
