// One weight format's matmul, compiled over more weights than a cache holds.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/cpu/simd/target.h"
#include "ir/encodings/encoding.h"

namespace gemcut::bench {

// As in Gemma 4 26B-A4B.
inline constexpr int64_t kExperts = 128;
inline constexpr int64_t kChosenExperts = 8;

// The number of token ids. Consecutive ids choose different experts, and any 16 in a row choose each once.
inline constexpr int32_t kTokens = 64;

struct MatmulCase {
  const Encoding* encoding;
  bool experts;
  int64_t outputs, inputs;  // The shape of one matrix or expert.
  int64_t least_bytes;      // The minimum total size of the weights.

  int64_t matrix_bytes() const { return outputs * encoding->RowBytes(inputs); }
  // The number of entry points. Each has its own weights, and is named by its index.
  int64_t entry_points() const;
  // What a step of this many rows must read and compute.
  int64_t BytesRead(int64_t rows) const;
  int64_t MultiplyAdds(int64_t rows) const;
};

absl::Status CompileCase(const MatmulCase& matmul, const cpu::Target& target, const std::filesystem::path& output);

}  // namespace gemcut::bench
