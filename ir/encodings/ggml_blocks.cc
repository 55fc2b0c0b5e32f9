// ggml's encodings, and the byte layout of each one's blocks.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/encodings/blocks.h"
#include "ir/encodings/grid.h"

namespace gemcut::blocks {
namespace {

using enum FloatFormat;

constexpr uint16_t kHalfSign = 0x8000;

// The low nibbles are the first `Size` codes, and the high nibbles the next.
template <int Size>
void SplitNibbles(const std::byte* stored, uint8_t* codes) {
  for (int i = 0; i < Size; i += 16) {
    const auto packed = Load<Lanes>(stored + i);
    Store(codes + i, packed & 15);
    Store(codes + Size + i, packed >> 4);
  }
}

// Each of 32 bytes holds `Bits` bits for every 32nd code. They go above the `Shift` bits that the code has so far.
template <int Bits, int Shift>
void AddStripedBits(const std::byte* stored, uint8_t* codes) {
  for (int i = 0; i < 256 / Bits; i += 16) {
    const Lanes bits = Load<Lanes>(stored + i % 32) >> (i / 32 * Bits) & ((1 << Bits) - 1);
    Store(codes + i, Shift == 0 ? bits : Load<Lanes>(codes + i) | bits << Shift);
  }
}

// Bit i of a 32-bit word is the fifth bit of code i.
void AddFifthBits(const std::byte* stored, uint8_t* codes) {
  constexpr Lanes kBit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  for (int i = 0; i < 32; i += 16) {
    const Lanes pair = {Load<uint8_t>(stored + i / 8), Load<uint8_t>(stored + i / 8 + 1)};
    const Lanes spread = __builtin_shufflevector(pair, pair, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1);
    Store(codes + i, Load<Lanes>(codes + i) | (std::bit_cast<Lanes>((spread & kBit) == kBit) & 16));
  }
}

// Reads a K-quant's header: two f16s, then eight scales and eight minimums of 6 bits in 12 bytes. The first four of
// each have a byte apiece, whose spare bits complete the nibbles of the last four.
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
  ReadI8(stored + 2, block);
  block.scale = Load<uint16_t>(stored);
}

void ReadQ2_K(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored + 80), Load<uint16_t>(stored + 82) ^ kHalfSign);
  Store(block.group_scales.data(), Load<Lanes>(stored) & 15);
  Store(block.group_offsets.data(), Load<Lanes>(stored) >> 4);
  for (int chunk = 0; chunk < 2; ++chunk) AddStripedBits<2, 0>(stored + 16 + 32 * chunk, &block.codes[128 * chunk]);
}

void ReadQ3_K(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored + 108));
  const auto scales = Load<std::array<uint8_t, 12>>(stored + 96);
  for (int i = 0; i < 16; ++i) {
    block.group_scales[i] = (scales[i % 8] >> (i / 8 * 4) & 15) + 16 * (scales[8 + i % 4] >> (i / 4 * 2) & 3) - 32;
  }
  for (int chunk = 0; chunk < 2; ++chunk) AddStripedBits<2, 0>(stored + 32 + 32 * chunk, &block.codes[128 * chunk]);
  AddStripedBits<1, 2>(stored, block.codes.data());
}

void ReadQ4_K(const std::byte* stored, Block& block) {
  ReadKScales(stored, block);
  for (int chunk = 0; chunk < 4; ++chunk) SplitNibbles<32>(stored + 16 + 32 * chunk, &block.codes[64 * chunk]);
}

void ReadQ5_K(const std::byte* stored, Block& block) {
  ReadKScales(stored, block);
  for (int chunk = 0; chunk < 4; ++chunk) SplitNibbles<32>(stored + 48 + 32 * chunk, &block.codes[64 * chunk]);
  AddStripedBits<1, 4>(stored + 16, block.codes.data());
}

void ReadQ6_K(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored + 208));
  block.group_scales = Load<std::array<int8_t, 16>>(stored + 192);
  for (int chunk = 0; chunk < 2; ++chunk) {
    SplitNibbles<64>(stored + 64 * chunk, &block.codes[128 * chunk]);
    AddStripedBits<2, 4>(stored + 128 + 32 * chunk, &block.codes[128 * chunk]);
  }
}

void ReadIq4_Xs(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  const auto high = Load<uint16_t>(stored + 2);
  const auto low = Load<uint32_t>(stored + 4);
  for (int i = 0; i < 8; ++i) {
    block.group_scales[i] = (low >> 4 * i & 15) + 16 * (high >> 2 * i & 3) - 32;
    SplitNibbles<16>(stored + 8 + 16 * i, &block.codes[32 * i]);
  }
}

void ReadMxfp4(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint8_t>(stored));
  SplitNibbles<16>(stored + 1, block.codes.data());
}

// As in ggml, a scale has no sign, and the NaN 0x7F reads as 0.
void ReadNvfp4(const std::byte* stored, Block& block) {
  constexpr uint64_t kLowNibbles = 0x0F0F0F0F0F0F0F0F;
  SetScales(block, 0);
  for (int i = 0; i < 4; ++i) {
    const auto scale = Load<uint8_t>(stored + i) & 0x7F;
    block.group_scales[i] = scale == 0x7F ? 0 : scale;
    const auto packed = Load<uint64_t>(stored + 4 + 8 * i);
    Store(&block.codes[16 * i], std::bit_cast<Lanes>(std::array{packed & kLowNibbles, packed >> 4 & kLowNibbles}));
  }
}

// For finite weights, both writers give the bytes of ggml's reference quantizers, except that BF16 weights on a 4-bit
// grid keep that grid. A NaN or infinity spoils its block's scale, so that damage is not hidden.
//
// Unless the weights lie on a QAT grid, the first weight of the largest magnitude becomes -8, as in ggml.
void WriteQ4_0(const float* weights, std::byte* stored) {
  const int32_t largest = LargestMagnitudeBits(weights);
  const float* extreme = std::find_if(weights, weights + 32, [=](float w) { return MagnitudeBits(w) == largest; });
  const std::optional<float> grid =
      FindGridScale(std::span<const float, 32>(weights, 32), std::bit_cast<float>(largest));
  const float inverse = WriteScale(grid.value_or((largest == 0 ? 0 : *extreme) / -8), stored);
  std::array<uint8_t, 32> codes;
  for (int i = 0; i < 32; ++i) codes[i] = static_cast<int>(Clamp(weights[i] * inverse + 8.5f, 0, 15));
  Store(stored + 2, Load<Lanes>(codes.data()) | Load<Lanes>(codes.data() + 16) << 4);
}

void WriteQ8_0(const float* weights, std::byte* stored) {
  constexpr float kBelowHalf = 0x1.fffffep-2f;  // Adding it and truncating is std::round, which would not vectorize.
  const auto largest = std::bit_cast<float>(LargestMagnitudeBits(weights));
  const float inverse =
      WriteScale(FindGridScale(std::span<const float, 32>(weights, 32), largest).value_or(largest / kMaxInt8), stored);
  std::array<int8_t, 32> values;
  for (int i = 0; i < 32; ++i) {
    const float level = Clamp(weights[i] * inverse, -kMaxInt8, kMaxInt8);
    values[i] = static_cast<int>(level + std::copysign(kBelowHalf, level));
  }
  std::memcpy(stored + 2, values.data(), values.size());
}

constexpr int8_t kIq4Table[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
constexpr int8_t kE2M1Halves[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// clang-format off
constexpr Encoding kGgmlEncodings[] = {
    {.name = "f32", .float_format = kF32, .block_bytes = 4, .bits = 32},
    {.name = "f16", .float_format = kF16, .block_bytes = 2, .bits = 16},
    {.name = "bf16", .float_format = kBF16, .block_bytes = 2, .bits = 16},

    {.name = "q4_0", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kF16, .read = ReadQ4_0, .write = WriteQ4_0},
    {.name = "q4_1", .block_size = 32, .block_bytes = 20, .bits = 4, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = ReadQ4_1},
    {.name = "q5_0", .block_size = 32, .block_bytes = 22, .bits = 5, .zero_point = 16, .group_size = 32,
     .scale_format = kF16, .read = ReadQ5_0},
    {.name = "q5_1", .block_size = 32, .block_bytes = 24, .bits = 5, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = ReadQ5_1},
    {.name = "q8_0", .block_size = 32, .block_bytes = 34, .bits = 8, .zero_point = 128, .group_size = 32,
     .scale_format = kF16, .read = ReadQ8_0, .write = WriteQ8_0},
    {.name = "q2_k", .block_size = 256, .block_bytes = 84, .bits = 2, .group_size = 16,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 4, .group_offset_bits = 4, .read = ReadQ2_K},
    {.name = "q3_k", .block_size = 256, .block_bytes = 110, .bits = 3, .zero_point = 4, .group_size = 16,
     .scale_format = kF16, .group_scale_bits = 6, .group_scale_format = GroupScaleFormat::kSigned,
     .read = ReadQ3_K},
    {.name = "q4_k", .block_size = 256, .block_bytes = 144, .bits = 4, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 6, .group_offset_bits = 6, .read = ReadQ4_K},
    {.name = "q5_k", .block_size = 256, .block_bytes = 176, .bits = 5, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 6, .group_offset_bits = 6, .read = ReadQ5_K},
    {.name = "q6_k", .block_size = 256, .block_bytes = 210, .bits = 6, .zero_point = 32, .group_size = 16,
     .scale_format = kF16, .group_scale_bits = 8, .group_scale_format = GroupScaleFormat::kSigned,
     .read = ReadQ6_K},
    {.name = "iq4_nl", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 128, .table = kIq4Table,
     .group_size = 32, .scale_format = kF16, .read = ReadQ4_0},
    {.name = "iq4_xs", .block_size = 256, .block_bytes = 136, .bits = 4, .zero_point = 128, .table = kIq4Table,
     .group_size = 32, .scale_format = kF16, .group_scale_bits = 6, .group_scale_format = GroupScaleFormat::kSigned,
     .read = ReadIq4_Xs},
    {.name = "mxfp4", .block_size = 32, .block_bytes = 17, .bits = 4, .zero_point = 12, .table = kE2M1Halves,
     .unit = 0.5, .group_size = 32, .scale_format = kE8M0, .read = ReadMxfp4},
    {.name = "nvfp4", .block_size = 64, .block_bytes = 36, .bits = 4, .zero_point = 12, .table = kE2M1Halves,
     .unit = 0.5, .group_size = 16, .group_scale_bits = 8, .group_scale_format = GroupScaleFormat::kE4M3,
     .read = ReadNvfp4},
};
// clang-format on

}  // namespace

std::span<const Encoding> GgmlEncodings() { return kGgmlEncodings; }

}  // namespace gemcut::blocks
