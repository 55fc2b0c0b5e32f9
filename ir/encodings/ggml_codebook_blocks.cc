// ggml's encodings with codebooks, and the byte layout of each one's blocks. A block has eight subblocks.
#include "ir/encodings/blocks.h"
#include "ir/encodings/ggml_codebooks.h"

namespace gemcut::blocks {
namespace {

constexpr int kSubblocks = 8;

// Field i of an array in which each has `bits` bits, a divisor of 8.
int PackedField(const std::byte* stored, int i, int bits) {
  return Load<uint8_t>(stored + i * bits / 8) >> i * bits % 8 & ((1 << bits) - 1);
}

void ReadNibbleScales(const std::byte* stored, int groups, Block& block) {
  for (int group = 0; group < groups; ++group) block.group_scales[group] = PackedField(stored, group, 4);
}

// One word has a subblock's 28 signs, and then its scale.
void ReadSignsAndScale(const std::byte* stored, int subblock, Block& block) {
  const auto word = Load<uint32_t>(stored);
  block.signs[subblock] = word & 0x0FFFFFFF;
  block.group_scales[subblock] = word >> 28;
}

// After the low bytes of the indices, each subblock has 16 bits: three more of each index, its scale and its sign.
void ReadIq1_S(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  for (int subblock = 0; subblock < kSubblocks; ++subblock) {
    const auto rest = Load<uint16_t>(stored + 34 + 2 * subblock);
    for (int i = 0; i < 4; ++i) {
      block.indices[4 * subblock + i] = PackedField(stored + 2, 4 * subblock + i, 8) | (rest >> 3 * i & 7) << 8;
    }
    block.group_scales[subblock] = rest >> 12 & 7;
    block.signs[subblock] = rest >> 15;
  }
}

// After the low bytes of the indices, a nibble has the rest of each, and its sign. Then each 16 bits have four group
// scales, and a nibble of the block's scale.
void ReadIq1_M(const std::byte* stored, Block& block) {
  SetScales(block, 0);
  block.signs = {};
  for (int i = 0; i < 32; ++i) {
    const int rest = PackedField(stored + 32, i, 4);
    block.indices[i] = PackedField(stored, i, 8) | (rest & 7) << 8;
    block.signs[i / 4] |= rest >> 3 << i % 4;
  }
  for (int part = 0; part < 4; ++part) {
    const auto scales = Load<uint16_t>(stored + 48 + 2 * part);
    for (int i = 0; i < 4; ++i) block.group_scales[4 * part + i] = scales >> 3 * i & 7;
    block.scale |= scales >> 12 << 4 * part;
  }
}

void ReadIq2_Xxs(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  for (int subblock = 0; subblock < kSubblocks; ++subblock) {
    const std::byte* own = stored + 2 + 8 * subblock;
    for (int i = 0; i < 4; ++i) block.indices[4 * subblock + i] = PackedField(own, i, 8);
    ReadSignsAndScale(own + 4, subblock, block);
  }
}

// Each octet has 16 bits: its index, and then its seven signs.
void ReadIq2_Xs(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  block.signs = {};
  for (int i = 0; i < 32; ++i) {
    const auto octet = Load<uint16_t>(stored + 2 + 2 * i);
    block.indices[i] = octet & 511;
    block.signs[i / 4] |= octet >> 9 << i % 4 * 7;
  }
  ReadNibbleScales(stored + 66, 16, block);
}

void ReadIq2_S(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  for (int i = 0; i < 32; ++i) block.indices[i] = PackedField(stored + 2, i, 8) | PackedField(stored + 66, i, 2) << 8;
  block.signs = Load<decltype(block.signs)>(stored + 34);
  ReadNibbleScales(stored + 74, 16, block);
}

void ReadIq3_Xxs(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  for (int i = 0; i < 64; ++i) block.indices[i] = PackedField(stored + 2, i, 8);
  for (int subblock = 0; subblock < kSubblocks; ++subblock) {
    ReadSignsAndScale(stored + 66 + 4 * subblock, subblock, block);
  }
}

void ReadIq3_S(const std::byte* stored, Block& block) {
  SetScales(block, Load<uint16_t>(stored));
  for (int i = 0; i < 64; ++i) block.indices[i] = PackedField(stored + 2, i, 8) | PackedField(stored + 66, i, 1) << 8;
  block.signs = Load<decltype(block.signs)>(stored + 74);
  ReadNibbleScales(stored + 106, 8, block);
}

// IQ1's digits stand for -1, 0 and 1, and its sign is that of an eighth that is added to them.
constexpr int8_t kIq1Eighths[] = {-7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7, 0, 0, 0, 0, 0};
constexpr int8_t kIq2Eighths[] = {8, 25, 43, 0, 0, 0, 0, 0, -8, -25, -43, 0, 0, 0, 0, 0};
constexpr int8_t kIq3XxsQuarters[] = {4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62};
constexpr int8_t kIq3STable[] = {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};

// Adds what they all have in common.
constexpr Encoding WithCodebook(const Codebook* codebook, Encoding encoding) {
  encoding.codebook = codebook;
  encoding.block_size = 32 * kSubblocks;
  encoding.bits = 4;
  encoding.scale_format = FloatFormat::kF16;
  encoding.group_scale_format = GroupScaleFormat::kOdd;
  return encoding;
}

// A zero point of 128 is for numbers so large that a group's products could overflow a 16-bit sum.
// clang-format off
constexpr Encoding kCodebookEncodings[] = {
    WithCodebook(&kIq1SCodebook, {.name = "iq1_s", .block_bytes = 50, .zero_point = 9, .table = kIq1Eighths,
                 .unit = 0.125, .group_size = 32, .group_scale_bits = 3, .read = ReadIq1_S}),
    WithCodebook(&kIq1MCodebook, {.name = "iq1_m", .block_bytes = 56, .zero_point = 9, .table = kIq1Eighths,
                 .unit = 0.125, .group_size = 16, .group_scale_bits = 3, .read = ReadIq1_M}),
    WithCodebook(&kIq2XxsCodebook, {.name = "iq2_xxs", .block_bytes = 66, .zero_point = 128, .table = kIq2Eighths,
                 .unit = 0.125, .group_size = 32, .group_scale_bits = 4, .read = ReadIq2_Xxs}),
    WithCodebook(&kIq2XsCodebook, {.name = "iq2_xs", .block_bytes = 74, .zero_point = 128, .table = kIq2Eighths,
                 .unit = 0.125, .group_size = 16, .group_scale_bits = 4, .read = ReadIq2_Xs}),
    WithCodebook(&kIq2SCodebook, {.name = "iq2_s", .block_bytes = 82, .zero_point = 128, .table = kIq2Eighths,
                 .unit = 0.125, .group_size = 16, .group_scale_bits = 4, .read = ReadIq2_S}),
    WithCodebook(&kIq3XxsCodebook, {.name = "iq3_xxs", .block_bytes = 98, .zero_point = 128, .table = kIq3XxsQuarters,
                 .unit = 0.25, .group_size = 32, .group_scale_bits = 4, .read = ReadIq3_Xxs}),
    WithCodebook(&kIq3SCodebook, {.name = "iq3_s", .block_bytes = 110, .zero_point = 15, .table = kIq3STable,
                 .group_size = 32, .group_scale_bits = 4, .read = ReadIq3_S}),
};
// clang-format on

}  // namespace

std::span<const Encoding> GgmlCodebookEncodings() { return kCodebookEncodings; }

}  // namespace gemcut::blocks
