// How weights are stored. Each encoding is described once, in a table that blocks.h lists. Every unpacker is derived
// from the description.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace gemcut {

inline constexpr int kMaxBlockSize = 256;
inline constexpr int kMaxGroups = 16;

// The largest magnitudes that symmetric int8 and fp8 (E4M3) quantization produce.
inline constexpr int kMaxInt8 = 127;
inline constexpr int kMaxE4M3 = 448;

// An f16 with the same exponent and mantissa fields as an E4M3 is this many times smaller.
inline constexpr int kE4M3OverHalf = 256;

// The fields of one quantized block. With g = i / group_size, weight i is
//   scale * unit * group_scales[g] * number(codes[i]) + offset * group_offsets[g]
// number(code) is the code read as a float, or its entry in the table, or else the code minus the zero point. A field
// that the encoding lacks reads as 1, or as 0 for `offset`. An encoding with a codebook stores `indices` and `signs` in
// place of the codes, which codebook.h derives from them.
struct Block {
  uint32_t scale;   // Bits, in the encoding's scale_format.
  uint16_t offset;  // The bits of an f16. A format that subtracts its minimum has the sign flipped here.
  std::array<int8_t, kMaxGroups> group_scales;
  std::array<uint8_t, kMaxGroups> group_offsets;
  std::array<uint32_t, kMaxBlockSize / 32> signs;
  std::array<uint16_t, kMaxBlockSize / 4> indices;
  std::array<uint8_t, kMaxBlockSize> codes;
};

// E4M3 has no infinity. E8M0 is the exponent field of an f32.
enum class FloatFormat { kNone, kF32, kF16, kBF16, kE4M3, kE8M0 };

constexpr int WidthInBits(FloatFormat format) {
  if (format == FloatFormat::kNone) return 0;
  if (format == FloatFormat::kF32) return 32;
  return format == FloatFormat::kF16 || format == FloatFormat::kBF16 ? 16 : 8;
}

// With kOdd, the field f stands for 2f + 1.
enum class GroupScaleFormat { kUnsigned, kSigned, kOdd, kE4M3 };

struct Codebook;

struct Encoding {
  std::string_view name;                          // As in the IR: "bf16", "q4_k".
  FloatFormat float_format = FloatFormat::kNone;  // The codes' format, or kNone for integer codes.
  int block_size = 1;                             // Weights in a block, along a row. 1 for plain floats.
  int block_bytes = 0;
  int bits = 0;                   // The width of a code.
  int zero_point = 0;             // The offset that makes a code unsigned: 128 for Q8_0.
  std::span<const int8_t> table;  // The numbers of the 16 codes, if they are not evenly spaced.
  float unit = 1;                 // A power of two, for a table that counts in fractions.
  int group_size = 0;             // Weights that share a scale. 16 or 32 for integer codes.
  FloatFormat scale_format = FloatFormat::kNone;
  bool has_offset = false;   // It is an f16, and the scale then has 16 bits too.
  int group_scale_bits = 0;  // 0 if absent.
  GroupScaleFormat group_scale_format = GroupScaleFormat::kUnsigned;
  int group_offset_bits = 0;           // 0 if absent.
  const Codebook* codebook = nullptr;  // Set if the codes, which then have 4 bits and a table, are looked up in one.
  // Unpacks the fields of one stored block. `stored` need not be aligned.
  void (*read)(const std::byte* stored, Block& block) = nullptr;
  // Stores `block_size` weights as one block. If it is null, fit.h does that from the description.
  void (*write)(const float* weights, std::byte* stored) = nullptr;

  // Whether it is anything but f32, f16 and bf16.
  bool quantized() const { return bits < 16; }
  bool has_blocks() const { return block_size > 1; }
  // Whether weights are small integers times a scale, so that int8 rows can multiply them.
  bool has_integer_codes() const { return float_format == FloatFormat::kNone; }
  // Whether weights are plain integers, with no scale.
  bool is_unscaled_integer() const {
    return has_integer_codes() && scale_format == FloatFormat::kNone && group_scale_bits == 0;
  }
  int64_t RowBytes(int64_t columns) const { return columns / block_size * block_bytes; }
};

std::span<const Encoding> AllEncodings();

// Null for an unknown name.
const Encoding* FindEncoding(std::string_view name);

bool CanEncode(const Encoding& encoding);

// Both take whole blocks.
void Decode(const Encoding& encoding, std::span<const std::byte> stored, std::span<float> weights);
void Encode(const Encoding& encoding, std::span<const float> weights, std::span<std::byte> stored);

float HalfToFloat(uint16_t bits);
uint16_t FloatToHalf(float value);  // Rounds to nearest, ties to even.

float E4M3ToFloat(uint8_t bits);
uint8_t FloatToE4M3(float value);  // Rounds to nearest even, saturates at 448, and keeps a NaN.

}  // namespace gemcut
