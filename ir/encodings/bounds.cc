#include "ir/encodings/bounds.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "ir/encodings/block_writer.h"
#include "ir/encodings/codebook.h"

namespace gemcut {
namespace {

constexpr float kRmsOfMantissa = 1.5275f;  // The root mean square of a uniform number from 1 to 2.
constexpr float kMinNormalHalf = 0x1p-14f, kMinNormalE4M3 = 0x1p-6f;

float PowerOfTwoNear(float value) { return std::exp2(std::round(std::log2(value))); }

uint32_t BitsOfFloat(FloatFormat format, float value) {
  if (format == FloatFormat::kF16) return FloatToHalf(value);
  if (format == FloatFormat::kE4M3) return FloatToE4M3(value);
  const auto bits = std::bit_cast<uint32_t>(value);
  return format == FloatFormat::kBF16 ? bits >> 16 : format == FloatFormat::kE8M0 ? bits >> 23 & 0xFF : bits;
}

// The range of random codes, or of a codebook's indices, and the scale that multiplies them.
struct CodeRange {
  uint32_t low = 0, high = 0;
  uint32_t extreme = 0;  // The code of the largest magnitude.
  float centre = 0;      // The amount that the encoding's offset subtracts from each code.
  float code_rms = 0;
  float scale = 1;
};

// Random floats share one exponent, and have any sign and mantissa.
CodeRange RangeOfFloats(const Encoding& encoding, float rms) {
  const FloatFormat format = encoding.float_format;
  const float least = format == FloatFormat::kE4M3 ? kMinNormalE4M3 : kMinNormalHalf;
  const float power = encoding.has_blocks() ? 1 : std::max(PowerOfTwoNear(rms / kRmsOfMantissa), least);
  const uint32_t low = BitsOfFloat(format, power), high = BitsOfFloat(format, -2 * power) - 1;
  return {.low = low, .high = high, .extreme = high, .code_rms = power * kRmsOfMantissa};
}

CodeRange RangeOfIntegers(const Encoding& encoding) {
  CodeRange range = {.high = (1U << encoding.bits) - 1};
  if (encoding.has_offset) range.centre = static_cast<float>(range.high) / 2 - encoding.zero_point;
  float squares = 0, largest = 0;
  for (int code = 0; code < 1 << encoding.bits; ++code) {
    const int number = encoding.table.empty() ? code - encoding.zero_point : encoding.table[code];
    const float magnitude = std::abs(static_cast<float>(number) - range.centre) * encoding.unit;
    squares += magnitude * magnitude;
    if (magnitude > largest) range.extreme = code;
    largest = std::max(largest, magnitude);
  }
  range.code_rms = std::sqrt(squares / static_cast<float>(1 << encoding.bits));
  return range;
}

// The extreme is an entry that has the largest number while its signs are clear.
CodeRange RangeOfEntries(const Encoding& encoding) {
  const Codebook& codebook = *encoding.codebook;
  const auto count = static_cast<int>(codebook.entries.size());
  const int8_t largest = std::ranges::max(encoding.table);
  CodeRange range = {.high = count - 1U};
  int squares = 0;
  for (int index = 0; index < count; ++index) {
    for (int weight = 0; weight < codebook.width; ++weight) {
      const int digit = codebook.Digit(index, weight);
      for (const int code : {digit, digit + kSignInCode}) squares += encoding.table[code] * encoding.table[code];
      if (encoding.table[digit] == largest) range.extreme = index;
    }
  }
  range.code_rms = encoding.unit * std::sqrt(static_cast<float>(squares) / (2 * count * codebook.width));
  return range;
}

CodeRange RangeOf(const Encoding& encoding, float rms) {
  CodeRange range = encoding.codebook != nullptr   ? RangeOfEntries(encoding)
                    : encoding.has_integer_codes() ? RangeOfIntegers(encoding)
                                                   : RangeOfFloats(encoding, rms);
  const float wanted = std::max(rms / range.code_rms, kMinNormalHalf);
  if (encoding.group_scale_format == GroupScaleFormat::kE4M3 || encoding.scale_format == FloatFormat::kE4M3) {
    range.scale = E4M3ToFloat(FloatToE4M3(std::max(wanted, kMinNormalE4M3)));
  } else if (encoding.scale_format != FloatFormat::kNone) {
    range.scale = encoding.scale_format == FloatFormat::kE8M0 ? PowerOfTwoNear(wanted) : wanted;
  }
  return range;
}

Block BlockOf(const Encoding& encoding, const CodeRange& range, float sign, uint32_t code) {
  Block block = {.scale = BitsOfFloat(encoding.scale_format, sign * range.scale),
                 .offset = FloatToHalf(-sign * range.scale * range.centre)};
  block.group_scales.fill(encoding.group_scale_format == GroupScaleFormat::kE4M3 ? FloatToE4M3(range.scale) : 1);
  if (encoding.group_scale_format == GroupScaleFormat::kOdd) block.group_scales.fill(0);
  block.group_offsets.fill(1);
  block.codes.fill(code);
  block.indices.fill(code);
  block.signs.fill(code == range.low ? 0 : UINT32_MAX);
  return block;
}

// Gives a block the largest magnitude, in both bounds.
void StartWithExtreme(const CodeRange& range, Block& block) {
  block.codes[0] = range.extreme;
  block.indices[0] = range.extreme;
  block.signs[0] = 0;
}

std::vector<std::byte> RowsOfCode(const Encoding& encoding, const CodeRange& range, uint32_t code, int64_t rows,
                                  int64_t columns) {
  const int64_t blocks = columns / encoding.block_size;
  std::vector<std::byte> stored(rows * blocks * encoding.block_bytes);
  if (!encoding.has_blocks()) {
    for (int64_t i = 0; i < rows * blocks; ++i)
      std::memcpy(&stored[i * encoding.block_bytes], &code, encoding.block_bytes);
    return stored;
  }
  const BlockWriter& writer = BlockWriter::For(encoding);
  // Codes have a mean other than 0, which each pair of blocks cancels with scales of opposite sign.
  std::mt19937 signs(static_cast<uint32_t>(columns));
  float sign = 1;
  for (int64_t i = 0; i < rows * blocks; ++i) {
    if (i % 2 == 1 || signs() % 2 == 0) sign = -sign;
    Block block = BlockOf(encoding, range, sign, code);
    if (i % blocks == 0) StartWithExtreme(range, block);
    writer.Write(block, &stored[i * encoding.block_bytes]);
  }
  return stored;
}

}  // namespace

RowBounds BoundsOfRandomRows(const Encoding& encoding, float rms, int64_t rows, int64_t columns) {
  const CodeRange range = RangeOf(encoding, rms);
  return {RowsOfCode(encoding, range, range.low, rows, columns),
          RowsOfCode(encoding, range, range.high, rows, columns)};
}

float NearestRms(const Encoding& encoding, float rms) {
  const CodeRange range = RangeOf(encoding, rms);
  return range.code_rms * range.scale;
}

}  // namespace gemcut
