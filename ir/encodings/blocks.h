// The byte layouts of blocks. Only the table of encodings names these.
#pragma once

#include <cstddef>

#include "ir/encodings/encoding.h"

namespace gemcut::blocks {

void ReadQ4_0(const std::byte* stored, Block& block);
void ReadQ4_1(const std::byte* stored, Block& block);
void ReadQ5_0(const std::byte* stored, Block& block);
void ReadQ5_1(const std::byte* stored, Block& block);
void ReadQ8_0(const std::byte* stored, Block& block);
void ReadQ2_K(const std::byte* stored, Block& block);
void ReadQ3_K(const std::byte* stored, Block& block);
void ReadQ4_K(const std::byte* stored, Block& block);
void ReadQ5_K(const std::byte* stored, Block& block);
void ReadQ6_K(const std::byte* stored, Block& block);
void ReadIq4_Xs(const std::byte* stored, Block& block);
void ReadMxfp4(const std::byte* stored, Block& block);
void ReadNvfp4(const std::byte* stored, Block& block);

void ReadI2(const std::byte* stored, Block& block);
void ReadI4(const std::byte* stored, Block& block);
void ReadI8(const std::byte* stored, Block& block);
void ReadI4After16(const std::byte* stored, Block& block);  // The codes follow a scale of that many bits.
void ReadI4After32(const std::byte* stored, Block& block);
void ReadF8_128(const std::byte* stored, Block& block);
void ReadF8_64(const std::byte* stored, Block& block);

// Finite weights give the bytes of ggml's reference quantizers, except that BF16 weights on a 4-bit grid keep that
// grid. A NaN or infinity spoils its block's scale, so that damage is not hidden.
void WriteQ4_0(const float* weights, std::byte* stored);
void WriteQ8_0(const float* weights, std::byte* stored);

}  // namespace gemcut::blocks
