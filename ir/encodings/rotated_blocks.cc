// The encodings that `--quantize BITS` writes: an E4M3 scale, and then 32 codes in order, lowest bits first.
// The scale has a sign, so a block can turn its uneven range of levels to whichever side needs it.
#include "ir/encodings/blocks.h"

namespace gemcut::blocks {
namespace {

using enum FloatFormat;

template <int Bits>
void ReadRotated(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint8_t>(stored));
  ReadCodesInOrder<Bits>(stored + 1, block);
}

// Lloyd's algorithm gave these for normally distributed weights whose blocks each choose the best scale. They span less
// than 64, so that vpmaddubsw takes them as they are.
constexpr int8_t kNormalTable[] = {-31, -24, -19, -15, -11, -8, -5, -2, 1, 3, 6, 9, 12, 16, 20, 26};

// The units bring the levels within -1 to 1, and so the scales of weights near 1 to the middle of E4M3's range.
// clang-format off
constexpr Encoding kRotatedEncodings[] = {
    {.name = "r2", .block_size = 32, .block_bytes = 9, .bits = 2, .zero_point = 2, .unit = 0x1p-1, .group_size = 32,
     .scale_format = kE4M3, .read = ReadRotated<2>},
    {.name = "r3", .block_size = 32, .block_bytes = 13, .bits = 3, .zero_point = 4, .unit = 0x1p-2, .group_size = 32,
     .scale_format = kE4M3, .read = ReadRotated<3>},
    {.name = "r4", .block_size = 32, .block_bytes = 17, .bits = 4, .zero_point = 31, .table = kNormalTable,
     .unit = 0x1p-5, .group_size = 32, .scale_format = kE4M3, .read = ReadRotated<4>},
    {.name = "r5", .block_size = 32, .block_bytes = 21, .bits = 5, .zero_point = 16, .unit = 0x1p-4, .group_size = 32,
     .scale_format = kE4M3, .read = ReadRotated<5>},
    {.name = "r6", .block_size = 32, .block_bytes = 25, .bits = 6, .zero_point = 32, .unit = 0x1p-5, .group_size = 32,
     .scale_format = kE4M3, .read = ReadRotated<6>},
    {.name = "r8", .block_size = 32, .block_bytes = 33, .bits = 8, .zero_point = 128, .unit = 0x1p-7, .group_size = 32,
     .scale_format = kE4M3, .read = ReadRotated<8>},
};
// clang-format on

}  // namespace

std::span<const Encoding> RotatedEncodings() { return kRotatedEncodings; }

}  // namespace gemcut::blocks
