// The byte layouts of ggml's block formats. Only the table of encodings names these.
#pragma once

#include <cstddef>

#include "ir/encoding.h"

namespace gemcut::blocks {

void ReadQ4_0(const std::byte* stored, Block& block);
void ReadQ4_1(const std::byte* stored, Block& block);
void ReadQ5_0(const std::byte* stored, Block& block);
void ReadQ5_1(const std::byte* stored, Block& block);
void ReadQ8_0(const std::byte* stored, Block& block);
void ReadQ4_K(const std::byte* stored, Block& block);
void ReadQ5_K(const std::byte* stored, Block& block);
void ReadQ6_K(const std::byte* stored, Block& block);

// Finite weights give the bytes of ggml's reference quantizers. A NaN or infinity spoils its block's scale, so that
// damage is not hidden.
void WriteQ4_0(const float* weights, std::byte* stored);
void WriteQ8_0(const float* weights, std::byte* stored);

}  // namespace gemcut::blocks
