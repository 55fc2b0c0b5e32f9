// The inverse of an encoding's `read`.
#pragma once

#include <vector>

#include "ir/encodings/encoding.h"

namespace gemcut {

// A `read` only moves and flips bits. This finds where each stored bit goes by reading a block with that bit alone.
class BlockWriter {
 public:
  // Made at its first use. May be called from several threads at once.
  static const BlockWriter& For(const Encoding& encoding);

  explicit BlockWriter(const Encoding& encoding);

  void Write(const Block& block, std::byte* stored) const;

 private:
  // Neighbouring bits that stay together, within one byte of the stored block and one of the Block.
  struct Run {
    int stored_bit, field_bit, bits;
  };

  int block_bytes_;
  Block of_zeros_ = {};
  std::vector<Run> runs_;
};

}  // namespace gemcut
