#include "ir/encoding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/encoding_blocks.h"
#include "runtime/platform/status.h"

namespace gemcut {
namespace {

// clang-format off
constexpr Encoding kEncodings[] = {
    {.name = "f32", .float_format = FloatFormat::kF32, .block_bytes = 4, .bits = 32},
    {.name = "f16", .float_format = FloatFormat::kF16, .block_bytes = 2, .bits = 16},
    {.name = "bf16", .float_format = FloatFormat::kBF16, .block_bytes = 2, .bits = 16},
    {.name = "q4_0", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .read = blocks::ReadQ4_0, .write = blocks::WriteQ4_0},
    {.name = "q4_1", .block_size = 32, .block_bytes = 20, .bits = 4, .group_size = 32, .has_offset = true,
     .read = blocks::ReadQ4_1},
    {.name = "q5_0", .block_size = 32, .block_bytes = 22, .bits = 5, .zero_point = 16, .group_size = 32,
     .read = blocks::ReadQ5_0},
    {.name = "q5_1", .block_size = 32, .block_bytes = 24, .bits = 5, .group_size = 32, .has_offset = true,
     .read = blocks::ReadQ5_1},
    {.name = "q8_0", .block_size = 32, .block_bytes = 34, .bits = 8, .zero_point = 128, .group_size = 32,
     .read = blocks::ReadQ8_0, .write = blocks::WriteQ8_0},
    {.name = "q4_k", .block_size = 256, .block_bytes = 144, .bits = 4, .group_size = 32, .has_offset = true,
     .group_scale_bits = 6, .group_offset_bits = 6, .read = blocks::ReadQ4_K},
    {.name = "q5_k", .block_size = 256, .block_bytes = 176, .bits = 5, .group_size = 32, .has_offset = true,
     .group_scale_bits = 6, .group_offset_bits = 6, .read = blocks::ReadQ5_K},
    {.name = "q6_k", .block_size = 256, .block_bytes = 210, .bits = 6, .zero_point = 32, .group_size = 16,
     .group_scale_bits = 8, .read = blocks::ReadQ6_K},
};
// clang-format on

constexpr uint32_t kInfinity = 0x7F800000;
constexpr uint32_t kExponentGap = (127 - 15) << 23;  // Between the biases of f32 and f16.

// Drops the low `count` bits, rounding to nearest with ties to even.
uint32_t RoundOff(uint32_t bits, int count) { return (bits + (1 << (count - 1)) - 1 + (bits >> count & 1)) >> count; }

float BFloatToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t FloatToBFloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : RoundOff(bits, 16);  // A NaN must not round to infinity.
}

template <float Widen(uint16_t)>
void WidenAll(const std::byte* stored, std::span<float> weights) {
  for (size_t i = 0; i < weights.size(); ++i) {
    uint16_t bits;
    std::memcpy(&bits, stored + 2 * i, 2);
    weights[i] = Widen(bits);
  }
}

template <uint16_t Narrow(float)>
void NarrowAll(std::span<const float> weights, std::byte* stored) {
  for (size_t i = 0; i < weights.size(); ++i) {
    const uint16_t bits = Narrow(weights[i]);
    std::memcpy(stored + 2 * i, &bits, 2);
  }
}

void DecodeBlock(const Encoding& encoding, const std::byte* stored, float* weights) {
  Block block;
  encoding.read(stored, block);
  for (int start = 0, group = 0; start < encoding.block_size; start += encoding.group_size, ++group) {
    const float scale = HalfToFloat(block.scale) * block.group_scales[group];
    const float offset = HalfToFloat(block.offset) * block.group_offsets[group];
    for (int i = start; i < start + encoding.group_size; ++i) {
      weights[i] = scale * (block.codes[i] - encoding.zero_point) + offset;
    }
  }
}

size_t CountBlocks(const Encoding& encoding, size_t bytes, size_t weights) {
  const size_t count = weights / encoding.block_size;
  GEMCUT_CHECK(weights == count * encoding.block_size && bytes == count * encoding.block_bytes);
  return count;
}

}  // namespace

std::span<const Encoding> AllEncodings() { return kEncodings; }

const Encoding* FindEncoding(std::string_view name) {
  const Encoding* found = std::ranges::find(kEncodings, name, &Encoding::name);
  return found == std::end(kEncodings) ? nullptr : found;
}

void Decode(const Encoding& encoding, std::span<const std::byte> stored, std::span<float> weights) {
  const size_t count = CountBlocks(encoding, stored.size(), weights.size());
  switch (encoding.float_format) {
    case FloatFormat::kF32:
      std::ranges::copy(stored, std::as_writable_bytes(weights).begin());
      return;
    case FloatFormat::kF16:
      return WidenAll<HalfToFloat>(stored.data(), weights);
    case FloatFormat::kBF16:
      return WidenAll<BFloatToFloat>(stored.data(), weights);
    case FloatFormat::kNone:
      for (size_t i = 0; i < count; ++i) {
        DecodeBlock(encoding, &stored[i * encoding.block_bytes], &weights[i * encoding.block_size]);
      }
  }
}

void Encode(const Encoding& encoding, std::span<const float> weights, std::span<std::byte> stored) {
  const size_t count = CountBlocks(encoding, stored.size(), weights.size());
  switch (encoding.float_format) {
    case FloatFormat::kF32:
      std::ranges::copy(std::as_bytes(weights), stored.begin());
      return;
    case FloatFormat::kF16:
      return NarrowAll<FloatToHalf>(weights, stored.data());
    case FloatFormat::kBF16:
      return NarrowAll<FloatToBFloat>(weights, stored.data());
    case FloatFormat::kNone:
      GEMCUT_CHECK(encoding.write != nullptr);
      for (size_t i = 0; i < count; ++i) {
        encoding.write(&weights[i * encoding.block_size], &stored[i * encoding.block_bytes]);
      }
  }
}

float HalfToFloat(uint16_t bits) {
  const int32_t magnitude = bits & 0x7FFF;
  const auto subnormal = std::bit_cast<uint32_t>(magnitude * 0x1p-24f);
  const uint32_t normal = magnitude >= 0x7C00 ? magnitude << 13 | kInfinity : (magnitude << 13) + kExponentGap;
  return std::bit_cast<float>((bits & 0x8000u) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

uint16_t FloatToHalf(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::abs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (magnitude >= 0x1p16f) return sign | 0x7C00;
  // Floats near a half are spaced as subnormal f16s are, so the addition does the rounding.
  if (magnitude < 0x1p-14f) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5f) & 0x7FF);
  return sign | RoundOff(std::bit_cast<uint32_t>(magnitude) - kExponentGap, 13);
}

}  // namespace gemcut
