#include "ir/encoding_blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace gemcut::blocks {
namespace {

constexpr uint16_t kHalfSign = 0x8000;

// The bytes of a field. Copying them out tells the vectorizer that they cannot alias the codes.
template <int Size>
using Field = std::array<uint8_t, Size>;

template <typename T>
T Load(const std::byte* stored) {
  T value;
  std::memcpy(&value, stored, sizeof value);
  return value;
}

// The low nibbles are the first `Size` codes, and the high nibbles the next.
template <int Size>
void SplitNibbles(const std::byte* stored, uint8_t* codes) {
  const auto packed = Load<Field<Size>>(stored);
  for (int i = 0; i < Size; ++i) codes[i] = packed[i] & 15;
  for (int i = 0; i < Size; ++i) codes[Size + i] = packed[i] >> 4;
}

// Each byte holds `Bits` high bits for every 32nd code.
template <int Bits>
void AddHighBits(const std::byte* stored, uint8_t* codes) {
  const auto packed = Load<Field<32>>(stored);
  for (int run = 0; run < 8 / Bits; ++run) {
    for (int i = 0; i < 32; ++i) codes[32 * run + i] |= (packed[i] >> (Bits * run) & ((1 << Bits) - 1)) << 4;
  }
}

// Bit i of a 32-bit word is the fifth bit of code i. The table spreads eight of them at once.
void AddFifthBits(const std::byte* stored, uint8_t* codes) {
  static constexpr auto kSpread = [] {
    std::array<Field<8>, 256> table = {};
    for (int i = 0; i < 256 * 8; ++i) table[i / 8][i % 8] = (i / 8 >> i % 8 & 1) << 4;
    return table;
  }();
  std::array<Field<8>, 4> fifths;
  for (int run = 0; run < 4; ++run) fifths[run] = kSpread[Load<uint8_t>(stored + run)];
  const auto flat = std::bit_cast<Field<32>>(fifths);
  for (int i = 0; i < 32; ++i) codes[i] |= flat[i];
}

void SetScales(Block& block, uint16_t scale, uint16_t offset = 0) {
  block.scale = scale;
  block.offset = offset;
  block.group_scales.fill(1);
  block.group_offsets.fill(1);
}

// Two halves, then eight scales and eight minimums of 6 bits in 12 bytes. The first four of each have a byte apiece,
// whose spare bits complete the nibbles of the last four.
void ReadKScales(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored), Load<uint16_t>(stored + 2) ^ kHalfSign);
  const auto [scales, minimums, nibbles] = Load<std::array<uint32_t, 3>>(stored + 4);
  const auto unpack = [](uint32_t first, uint32_t last) {
    return std::array{first & 0x3F3F3F3F, (last & 0x0F0F0F0F) | (first >> 2 & 0x30303030)};
  };
  std::memcpy(block.group_scales.data(), unpack(scales, nibbles).data(), 8);
  std::memcpy(block.group_offsets.data(), unpack(minimums, nibbles >> 4).data(), 8);
}

int32_t MagnitudeBits(float value) { return std::bit_cast<int32_t>(std::abs(value)); }

// Comparing bits vectorizes, and ranks a NaN above everything.
int32_t LargestMagnitudeBits(const float* weights) {
  int32_t largest = 0;
  for (int i = 0; i < 32; ++i) largest = std::max(largest, MagnitudeBits(weights[i]));
  return largest;
}

// Unlike std::clamp, this turns a NaN into a number, which can then become an integer.
float Clamp(float value, float low, float high) { return std::min(high, std::max(low, value)); }

// Stores the scale, and returns what to multiply weights by. As in ggml, that comes from the unrounded scale.
float WriteScale(float scale, std::byte* stored) {
  const uint16_t half = FloatToHalf(scale);
  std::memcpy(stored, &half, sizeof half);
  return scale == 0 ? 0 : 1 / scale;
}

}  // namespace

void ReadQ4_0(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  SplitNibbles<16>(stored + 2, block.codes.data());
}

void ReadQ4_1(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored), Load<uint16_t>(stored + 2));
  SplitNibbles<16>(stored + 4, block.codes.data());
}

void ReadQ5_0(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  SplitNibbles<16>(stored + 6, block.codes.data());
  AddFifthBits(stored + 2, block.codes.data());
}

void ReadQ5_1(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored), Load<uint16_t>(stored + 2));
  SplitNibbles<16>(stored + 8, block.codes.data());
  AddFifthBits(stored + 4, block.codes.data());
}

void ReadQ8_0(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  const auto values = Load<Field<32>>(stored + 2);
  for (int i = 0; i < 32; ++i) block.codes[i] = values[i] ^ 128;
}

void ReadQ4_K(const std::byte* stored, Block& block) {
  ReadKScales(stored, block);
  for (int run = 0; run < 4; ++run) SplitNibbles<32>(stored + 16 + 32 * run, &block.codes[64 * run]);
}

void ReadQ5_K(const std::byte* stored, Block& block) {
  ReadKScales(stored, block);
  for (int run = 0; run < 4; ++run) SplitNibbles<32>(stored + 48 + 32 * run, &block.codes[64 * run]);
  AddHighBits<1>(stored + 16, block.codes.data());
}

void ReadQ6_K(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored + 208));
  block.group_scales = Load<std::array<int8_t, 16>>(stored + 192);
  for (int run = 0; run < 2; ++run) {
    SplitNibbles<64>(stored + 64 * run, &block.codes[128 * run]);
    AddHighBits<2>(stored + 128 + 32 * run, &block.codes[128 * run]);
  }
}

// The first weight of the largest magnitude becomes -8, the level that has no positive twin.
void WriteQ4_0(const float* weights, std::byte* stored) {
  const int32_t largest = LargestMagnitudeBits(weights);
  const float* extreme = std::find_if(weights, weights + 32, [=](float w) { return MagnitudeBits(w) == largest; });
  const float inverse = WriteScale((largest == 0 ? 0 : *extreme) / -8, stored);
  Field<32> codes;
  for (int i = 0; i < 32; ++i) codes[i] = static_cast<int>(Clamp(weights[i] * inverse + 8.5f, 0, 15));
  for (int i = 0; i < 16; ++i) stored[2 + i] = static_cast<std::byte>(codes[i] | codes[16 + i] << 4);
}

void WriteQ8_0(const float* weights, std::byte* stored) {
  constexpr float kBelowHalf = 0x1.fffffep-2f;  // Adding it and truncating is std::round, which would not vectorize.
  const float inverse = WriteScale(std::bit_cast<float>(LargestMagnitudeBits(weights)) / 127, stored);
  std::array<int8_t, 32> values;
  for (int i = 0; i < 32; ++i) {
    const float level = Clamp(weights[i] * inverse, -127, 127);
    values[i] = static_cast<int>(level + std::copysign(kBelowHalf, level));
  }
  std::memcpy(stored + 2, values.data(), values.size());
}

}  // namespace gemcut::blocks
