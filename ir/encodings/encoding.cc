#include "ir/encodings/encoding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/encodings/blocks.h"
#include "runtime/platform/status.h"

namespace gemcut {
namespace {

using enum FloatFormat;

constexpr int8_t kIq4Table[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
constexpr int8_t kE2M1Halves[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// clang-format off
constexpr Encoding kEncodings[] = {
    {.name = "f32", .float_format = kF32, .block_bytes = 4, .bits = 32},
    {.name = "f16", .float_format = kF16, .block_bytes = 2, .bits = 16},
    {.name = "bf16", .float_format = kBF16, .block_bytes = 2, .bits = 16},

    // ggml's blocks.
    {.name = "q4_0", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kF16, .read = blocks::ReadQ4_0, .write = blocks::WriteQ4_0},
    {.name = "q4_1", .block_size = 32, .block_bytes = 20, .bits = 4, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = blocks::ReadQ4_1},
    {.name = "q5_0", .block_size = 32, .block_bytes = 22, .bits = 5, .zero_point = 16, .group_size = 32,
     .scale_format = kF16, .read = blocks::ReadQ5_0},
    {.name = "q5_1", .block_size = 32, .block_bytes = 24, .bits = 5, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = blocks::ReadQ5_1},
    {.name = "q8_0", .block_size = 32, .block_bytes = 34, .bits = 8, .zero_point = 128, .group_size = 32,
     .scale_format = kF16, .read = blocks::ReadQ8_0, .write = blocks::WriteQ8_0},
    {.name = "q2_k", .block_size = 256, .block_bytes = 84, .bits = 2, .group_size = 16,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 4, .group_offset_bits = 4, .read = blocks::ReadQ2_K},
    {.name = "q3_k", .block_size = 256, .block_bytes = 110, .bits = 3, .zero_point = 4, .group_size = 16,
     .scale_format = kF16, .group_scale_bits = 6, .group_scale_format = GroupScaleFormat::kSigned,
     .read = blocks::ReadQ3_K},
    {.name = "q4_k", .block_size = 256, .block_bytes = 144, .bits = 4, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 6, .group_offset_bits = 6, .read = blocks::ReadQ4_K},
    {.name = "q5_k", .block_size = 256, .block_bytes = 176, .bits = 5, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 6, .group_offset_bits = 6, .read = blocks::ReadQ5_K},
    {.name = "q6_k", .block_size = 256, .block_bytes = 210, .bits = 6, .zero_point = 32, .group_size = 16,
     .scale_format = kF16, .group_scale_bits = 8, .group_scale_format = GroupScaleFormat::kSigned,
     .read = blocks::ReadQ6_K},
    {.name = "iq4_nl", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 128, .table = kIq4Table,
     .group_size = 32, .scale_format = kF16, .read = blocks::ReadQ4_0},
    {.name = "iq4_xs", .block_size = 256, .block_bytes = 136, .bits = 4, .zero_point = 128, .table = kIq4Table,
     .group_size = 32, .scale_format = kF16, .group_scale_bits = 6, .group_scale_format = GroupScaleFormat::kSigned,
     .read = blocks::ReadIq4_Xs},
    {.name = "mxfp4", .block_size = 32, .block_bytes = 17, .bits = 4, .zero_point = 12, .table = kE2M1Halves,
     .unit = 0.5, .group_size = 32, .scale_format = kE8M0, .read = blocks::ReadMxfp4},
    {.name = "nvfp4", .block_size = 64, .block_bytes = 36, .bits = 4, .zero_point = 12, .table = kE2M1Halves,
     .unit = 0.5, .group_size = 16, .group_scale_bits = 8, .group_scale_format = GroupScaleFormat::kE4M3,
     .read = blocks::ReadNvfp4},

    // The encodings of quantized safetensors: any scale, and then the codes in order, lowest bits first.
    {.name = "i2", .block_size = 32, .block_bytes = 8, .bits = 2, .zero_point = 2, .group_size = 32,
     .read = blocks::ReadI2},
    {.name = "i4", .block_size = 32, .block_bytes = 16, .bits = 4, .zero_point = 8, .group_size = 32,
     .read = blocks::ReadI4},
    {.name = "i8", .block_size = 32, .block_bytes = 32, .bits = 8, .zero_point = 128, .group_size = 32,
     .read = blocks::ReadI8},
    {.name = "i4_f16", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kF16, .read = blocks::ReadI4After16},
    {.name = "i4_bf16", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kBF16, .read = blocks::ReadI4After16},
    {.name = "i4_f32", .block_size = 32, .block_bytes = 20, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kF32, .read = blocks::ReadI4After32},
    {.name = "f8", .float_format = kE4M3, .block_bytes = 1, .bits = 8},
    {.name = "f8_128", .float_format = kE4M3, .block_size = 128, .block_bytes = 132, .bits = 8, .group_size = 128,
     .scale_format = kF32, .read = blocks::ReadF8_128},
    {.name = "f8_64", .float_format = kE4M3, .block_size = 64, .block_bytes = 68, .bits = 8, .group_size = 64,
     .scale_format = kF32, .read = blocks::ReadF8_64},
};
// clang-format on

constexpr uint32_t kInfinity = 0x7F800000;
constexpr uint32_t kExponentGap = (127 - 15) << 23;  // Between the biases of f32 and f16.

// Drops the low `count` bits, rounding to nearest with ties to even.
uint32_t RoundOff(uint32_t bits, int count) { return (bits + (1 << (count - 1)) - 1 + (bits >> count & 1)) >> count; }

float BFloatToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// The highest exponent encodes NaN, but reads as infinity here.
float E8M0ToFloat(uint8_t bits) { return bits == 0 ? 0x1p-127f : std::bit_cast<float>(uint32_t{bits} << 23); }

uint16_t FloatToBFloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : RoundOff(bits, 16);  // A NaN must not round to infinity.
}

template <typename Bits, float Widen(Bits)>
void WidenAll(const void* stored, std::span<float> weights) {
  for (size_t i = 0; i < weights.size(); ++i) {
    Bits bits;
    std::memcpy(&bits, static_cast<const std::byte*>(stored) + i * sizeof bits, sizeof bits);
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

// FloatFormat::kNone reads as 1, the value of a missing scale.
void Widen(FloatFormat format, const void* stored, std::span<float> values) {
  switch (format) {
    case kNone:
      std::ranges::fill(values, 1);
      return;
    case kF32:
      std::copy_n(static_cast<const std::byte*>(stored), values.size_bytes(), std::as_writable_bytes(values).begin());
      return;
    case kF16:
      return WidenAll<uint16_t, HalfToFloat>(stored, values);
    case kBF16:
      return WidenAll<uint16_t, BFloatToFloat>(stored, values);
    case kE4M3:
      return WidenAll<uint8_t, E4M3ToFloat>(stored, values);
    case kE8M0:
      return WidenAll<uint8_t, E8M0ToFloat>(stored, values);
  }
}

void ReadNumbers(const Encoding& encoding, const Block& block, std::span<float> numbers) {
  if (!encoding.has_integer_codes()) return Widen(encoding.float_format, block.codes.data(), numbers);
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = encoding.table.empty() ? block.codes[i] - encoding.zero_point : encoding.table[block.codes[i]];
  }
}

void DecodeBlock(const Encoding& encoding, const std::byte* stored, std::span<float> weights) {
  Block block;
  encoding.read(stored, block);
  ReadNumbers(encoding, block, weights);
  float block_scale;
  Widen(encoding.scale_format, &block.scale, {&block_scale, 1});
  for (int start = 0, group = 0; start < encoding.block_size; start += encoding.group_size, ++group) {
    const int8_t field = block.group_scales[group];
    const float group_scale = encoding.group_scale_format == GroupScaleFormat::kE4M3 ? E4M3ToFloat(field) : field;
    const float scale = block_scale * encoding.unit * group_scale;
    const float offset = HalfToFloat(block.offset) * block.group_offsets[group];
    for (float& weight : weights.subspan(start, encoding.group_size)) weight = scale * weight + offset;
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
  if (!encoding.has_blocks()) return Widen(encoding.float_format, stored.data(), weights);
  for (size_t i = 0; i < count; ++i) {
    DecodeBlock(encoding, &stored[i * encoding.block_bytes],
                weights.subspan(i * encoding.block_size, encoding.block_size));
  }
}

void Encode(const Encoding& encoding, std::span<const float> weights, std::span<std::byte> stored) {
  const size_t count = CountBlocks(encoding, stored.size(), weights.size());
  switch (encoding.float_format) {
    case kF32:
      std::ranges::copy(std::as_bytes(weights), stored.begin());
      return;
    case kF16:
      return NarrowAll<FloatToHalf>(weights, stored.data());
    case kBF16:
      return NarrowAll<FloatToBFloat>(weights, stored.data());
    default:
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
  // Floats near 0.5 have the spacing of subnormal f16s, so the addition does the rounding.
  if (magnitude < 0x1p-14f) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5f) & 0x7FF);
  return sign | RoundOff(std::bit_cast<uint32_t>(magnitude) - kExponentGap, 13);
}

float E4M3ToFloat(uint8_t bits) {
  const int magnitude = bits & 0x7F;
  return HalfToFloat((bits & 0x80) << 8 | (magnitude == 0x7F ? 0x7E00 : magnitude << 7)) * kE4M3OverHalf;
}

uint8_t FloatToE4M3(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 24 & 0x80;
  if (std::isnan(value)) return sign | 0x7F;
  const float magnitude = std::min<float>(std::abs(value), kMaxE4M3);
  // Floats near 2^14 are spaced as the subnormals are.
  if (magnitude < 0x1p-6f) return sign | (std::bit_cast<uint32_t>(magnitude + 0x1p14f) & 0xF);
  return sign | RoundOff(std::bit_cast<uint32_t>(magnitude) - ((127 - 7) << 23), 20);
}

}  // namespace gemcut
