// The encodings of quantized safetensors: any scale and offset, and then the codes in order, lowest bits first.
#include "ir/encodings/blocks.h"

namespace gemcut::blocks {
namespace {

using enum FloatFormat;

void ReadI2(const std::byte* stored, Block& block) {
  SetScales(block, 0);
  SetCodes(block, SplitNeighbours<2>(SplitNeighbours<4>(LoadEight(stored)).front()));
}

void ReadI4(const std::byte* stored, Block& block) {
  SetScales(block, 0);
  SetCodes(block, SplitNeighbours<4>(Load<Lanes>(stored)));
}

// In these two, the codes follow a scale of that many bits.
void ReadI4After16(const std::byte* stored, Block& block) {
  ReadI4(stored + 2, block);
  block.scale = Load<uint16_t>(stored);
}

void ReadI4After32(const std::byte* stored, Block& block) {
  ReadI4(stored + 4, block);
  block.scale = Load<uint32_t>(stored);
}

// The codes follow an f16 scale and an f16 offset.
template <int Bits>
void ReadAffine(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored), Load<uint16_t>(stored + 2));
  ReadCodesInOrder<Bits>(stored + 4, block);
}

// After the scale and the offset, a byte for each 32 codes has a multiplier of each, the scale's in its low nibble.
// With an offset of minus the scale, the other is a zero point, whose product with the scale no f16 would hold.
void ReadU4_128(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored), Load<uint16_t>(stored + 2));
  for (int group = 0; group < 4; ++group) {
    block.group_scales[group] = Load<uint8_t>(stored + 4 + group) & 15;
    block.group_offsets[group] = Load<uint8_t>(stored + 4 + group) >> 4;
    const auto codes = SplitNeighbours<4>(Load<Lanes>(stored + 8 + 16 * group));
    std::memcpy(&block.codes[32 * group], codes.data(), sizeof codes);
  }
}

template <int Size>
void ReadF8(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint32_t>(stored));
  std::memcpy(block.codes.data(), stored + 4, Size);
}

void ReadMxfp8(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint8_t>(stored));
  std::memcpy(block.codes.data(), stored + 1, 32);
}

// clang-format off
constexpr Encoding kSafetensorsEncodings[] = {
    {.name = "i2", .block_size = 32, .block_bytes = 8, .bits = 2, .zero_point = 2, .group_size = 32,
     .read = ReadI2},
    {.name = "i4", .block_size = 32, .block_bytes = 16, .bits = 4, .zero_point = 8, .group_size = 32,
     .read = ReadI4},
    {.name = "i8", .block_size = 32, .block_bytes = 32, .bits = 8, .zero_point = 128, .group_size = 32,
     .read = ReadI8},
    {.name = "i4_f16", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kF16, .read = ReadI4After16},
    {.name = "i4_bf16", .block_size = 32, .block_bytes = 18, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kBF16, .read = ReadI4After16},
    {.name = "i4_f32", .block_size = 32, .block_bytes = 20, .bits = 4, .zero_point = 8, .group_size = 32,
     .scale_format = kF32, .read = ReadI4After32},
    {.name = "u3", .block_size = 32, .block_bytes = 16, .bits = 3, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = ReadAffine<3>},
    {.name = "u6", .block_size = 32, .block_bytes = 28, .bits = 6, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = ReadAffine<6>},
    {.name = "u8", .block_size = 32, .block_bytes = 36, .bits = 8, .zero_point = 128, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .read = ReadAffine<8>},
    {.name = "u4_128", .block_size = 128, .block_bytes = 72, .bits = 4, .group_size = 32,
     .scale_format = kF16, .has_offset = true, .group_scale_bits = 4, .group_offset_bits = 4, .read = ReadU4_128},
    {.name = "f8", .float_format = kE4M3, .block_bytes = 1, .bits = 8},
    {.name = "f8_128", .float_format = kE4M3, .block_size = 128, .block_bytes = 132, .bits = 8, .group_size = 128,
     .scale_format = kF32, .read = ReadF8<128>},
    {.name = "f8_64", .float_format = kE4M3, .block_size = 64, .block_bytes = 68, .bits = 8, .group_size = 64,
     .scale_format = kF32, .read = ReadF8<64>},
    {.name = "mxfp8", .float_format = kE4M3, .block_size = 32, .block_bytes = 33, .bits = 8, .group_size = 32,
     .scale_format = kE8M0, .read = ReadMxfp8},
};
// clang-format on

}  // namespace

std::span<const Encoding> SafetensorsEncodings() { return kSafetensorsEncodings; }

}  // namespace gemcut::blocks
