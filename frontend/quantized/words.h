// Reads codes that a file packs into 32-bit words.
#pragma once

#include <cstdint>
#include <span>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// These read a stream of codes of up to 8 bits, lowest bits first. The first needs a multiple of 8 codes.
void UnpackCodes(const std::byte* stream, int bits, std::span<uint8_t> codes);
int CodeAt(const std::byte* stream, int bits, int64_t index);

// The columns of a matrix of words. AWQ and GPTQ store [in, out], so a column has a linear's row, or parts of several.
class WordColumns {
 public:
  explicit WordColumns(const StoredTensor& matrix);

  // The result lasts until this thread next reads a column of any matrix.
  std::span<const uint32_t> operator[](int64_t column) const;

 private:
  Bytes bytes_;
  int64_t rows_, columns_;
  uint64_t id_;  // Unlike an address, it is never reused.
};

}  // namespace gemcut
