// The lookup tables of all codebooks, as one weight of a few kilobytes that the kernels which need any of them bind.
// A constant array in a shader would not do: some drivers give each thread its own copy.
#pragma once

#include "ir/encodings/codebook.h"

namespace gemcut::gpu {

// The name of that weight, and of its encoding and type.
inline constexpr std::string_view kCodebooksName = "codebooks";

// The tables, end to end.
std::span<const uint16_t> AllCodebooks();

// Where one of them starts, in entries. It is even.
int64_t FirstEntryOf(const Codebook& codebook);

}  // namespace gemcut::gpu
