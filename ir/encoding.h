// How weights are stored. Each encoding is described once, here; every unpacker is derived from the description.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace gemcut {

inline constexpr int kMaxBlockSize = 256;
inline constexpr int kMaxGroups = 16;

// One block of a quantized encoding, taken apart. With g = i / group_size, weight i is
//   scale * group_scales[g] * (codes[i] - zero_point) + offset * group_offsets[g]
// A field that the encoding lacks reads as 1, or as 0 for `offset`.
struct Block {
  uint16_t scale;   // The bits of an f16.
  uint16_t offset;  // Likewise. A format that subtracts its minimum has the sign flipped here.
  std::array<int8_t, kMaxGroups> group_scales;
  std::array<uint8_t, kMaxGroups> group_offsets;
  std::array<uint8_t, kMaxBlockSize> codes;
};

enum class FloatFormat { kNone, kF32, kF16, kBF16 };

struct Encoding {
  std::string_view name;                          // As in the IR: "bf16", "q4_k".
  FloatFormat float_format = FloatFormat::kNone;  // kNone for a quantized encoding, which the rest describe.
  int block_size = 1;                             // Weights in a block, along a row.
  int block_bytes = 0;
  int bits = 0;        // Of a code, or of a float.
  int zero_point = 0;  // Codes are unsigned: Q8_0's are biased by 128.
  int group_size = 0;  // Weights that share a scale: 16 or 32.
  bool has_offset = false;
  int group_scale_bits = 0;   // 0 if absent. 8-bit scales are signed, and narrower ones unsigned.
  int group_offset_bits = 0;  // 0 if absent.
  // Takes one stored block apart. `stored` need not be aligned.
  void (*read)(const std::byte* stored, Block& block) = nullptr;
  // Stores `block_size` weights as one block. Null where gemcut only reads the encoding.
  void (*write)(const float* weights, std::byte* stored) = nullptr;

  bool quantized() const { return float_format == FloatFormat::kNone; }
  // Whether weights are small integers times a scale, so that int8 rows can multiply them.
  bool has_integer_codes() const { return quantized(); }
  // Whether weights are those integers themselves, with no scale.
  bool whole() const { return false; }
  int64_t RowBytes(int64_t columns) const { return columns / block_size * block_bytes; }
};

std::span<const Encoding> AllEncodings();

// Null for an unknown name.
const Encoding* FindEncoding(std::string_view name);

// Both take whole blocks. Encode needs a float encoding, or one with a `write`.
void Decode(const Encoding& encoding, std::span<const std::byte> stored, std::span<float> weights);
void Encode(const Encoding& encoding, std::span<const float> weights, std::span<std::byte> stored);

float HalfToFloat(uint16_t bits);
uint16_t FloatToHalf(float value);  // Rounds to nearest, ties to even.

}  // namespace gemcut
