// The tables of encodings, and what their readers share.
#pragma once

#include <bit>
#include <cstring>

#include "ir/encodings/encoding.h"

namespace gemcut::blocks {

std::span<const Encoding> GgmlEncodings();
std::span<const Encoding> GgmlCodebookEncodings();
std::span<const Encoding> SafetensorsEncodings();
std::span<const Encoding> RotatedEncodings();

// A 128-bit SIMD vector. The compiler unrolls plain loops over short blocks, but does not vectorize them.
using Lanes = uint8_t __attribute__((vector_size(16)));

template <typename T>
T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline void Store(void* bytes, Lanes lanes) { std::memcpy(bytes, &lanes, sizeof lanes); }

// Cuts each byte into its lowest `Bits` bits and the rest, which become neighbours.
template <int Bits>
std::array<Lanes, 2> SplitNeighbours(Lanes packed) {
  const Lanes low = packed & ((1 << Bits) - 1);
  const Lanes high = packed >> Bits;
  return {__builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
          __builtin_shufflevector(low, high, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
}

inline void SetCodes(Block& block, std::array<Lanes, 2> codes) {
  std::memcpy(block.codes.data(), codes.data(), sizeof codes);
}

// Loads eight bytes into the low lanes, and zeros into the rest.
inline Lanes LoadEight(const std::byte* stored) {
  return std::bit_cast<Lanes>(std::array<uint64_t, 2>{Load<uint64_t>(stored)});
}

// 32 codes, lowest bits first. Eight of them fill `Bits` bytes.
template <int Bits>
void ReadCodesInOrder(const std::byte* stored, Block& block) {
  for (int first = 0; first < 32; first += 8) {
    uint64_t packed = 0;
    std::memcpy(&packed, stored + first / 8 * Bits, Bits);
    for (int i = 0; i < 8; ++i) block.codes[first + i] = packed >> i * Bits & ((1 << Bits) - 1);
  }
}

inline void SetScales(Block& block, uint32_t scale, uint16_t offset = 0) {
  block.scale = scale;
  block.offset = offset;
  block.group_scales.fill(1);
  block.group_offsets.fill(1);
}

inline void ReadI8(const std::byte* stored, Block& block) {
  SetScales(block, 0);
  SetCodes(block, {Load<Lanes>(stored) ^ 128, Load<Lanes>(stored + 16) ^ 128});
}

}  // namespace gemcut::blocks
