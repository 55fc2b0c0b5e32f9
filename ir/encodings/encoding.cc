#include "ir/encodings/encoding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "ir/encodings/block_writer.h"
#include "ir/encodings/blocks.h"
#include "ir/encodings/codebook.h"
#include "ir/encodings/fit.h"
#include "runtime/platform/status.h"

namespace gemcut {
namespace {

using enum FloatFormat;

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

float GroupScale(GroupScaleFormat format, int8_t field) {
  if (format == GroupScaleFormat::kE4M3) return E4M3ToFloat(field);
  return format == GroupScaleFormat::kOdd ? 2 * field + 1 : field;
}

void DecodeBlock(const Encoding& encoding, const std::byte* stored, std::span<float> weights) {
  Block block;
  encoding.read(stored, block);
  if (encoding.codebook != nullptr) LookUpCodes(encoding, block);
  ReadNumbers(encoding, block, weights);
  const float block_offset = HalfToFloat(block.offset);
  float block_scale;
  Widen(encoding.scale_format, &block.scale, {&block_scale, 1});
  for (int start = 0, group = 0; start < encoding.block_size; start += encoding.group_size, ++group) {
    const float group_scale = GroupScale(encoding.group_scale_format, block.group_scales[group]);
    const float scale = block_scale * encoding.unit * group_scale;
    const float offset = block_offset * block.group_offsets[group];
    for (float& weight : weights.subspan(start, encoding.group_size)) weight = scale * weight + offset;
  }
}

void EncodeBlock(const Encoding& encoding, const float* weights, std::byte* stored) {
  if (encoding.write != nullptr) return encoding.write(weights, stored);
  BlockWriter::For(encoding).Write(blocks::FitBlock(encoding, weights), stored);
}

size_t CountBlocks(const Encoding& encoding, size_t bytes, size_t weights) {
  const size_t count = weights / encoding.block_size;
  GEMCUT_CHECK(weights == count * encoding.block_size && bytes == count * encoding.block_bytes);
  return count;
}

}  // namespace

std::span<const Encoding> AllEncodings() {
  static const std::vector<Encoding> all = [] {
    std::vector<Encoding> rows;
    for (const auto table : {blocks::GgmlEncodings(), blocks::SafetensorsEncodings(), blocks::RotatedEncodings(),
                             blocks::GgmlCodebookEncodings()}) {
      rows.insert(rows.end(), table.begin(), table.end());
    }
    return rows;
  }();
  return all;
}

const Encoding* FindEncoding(std::string_view name) {
  const auto found = std::ranges::find(AllEncodings(), name, &Encoding::name);
  return found == AllEncodings().end() ? nullptr : &*found;
}

bool CanEncode(const Encoding& encoding) { return !encoding.quantized() || blocks::CanFit(encoding); }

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
      GEMCUT_CHECK(CanEncode(encoding));
      for (size_t i = 0; i < count; ++i) {
        EncodeBlock(encoding, &weights[i * encoding.block_size], &stored[i * encoding.block_bytes]);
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
