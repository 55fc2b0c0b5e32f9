// Emits the reads of one strip of a packed matrix, a piece at a time. A piece is a block or, for a K-quant's
// super-block, one subblock. So a loop over pieces is short in every encoding.
#pragma once

#include "backends/cpu/simd/panel_reader.h"

namespace gemcut::cpu {

class StripReader {
 public:
  // A chunk is as many whole blocks as `chunk_inputs` holds. `weights` is the first panel of `width` outputs.
  StripReader(const Target& target, ir::MatrixType type, int width, int chunk_inputs, Val weights, Val scratch);
  static int64_t ScratchBytes(const Encoding& encoding, int chunk_inputs);

  int64_t pieces() const { return pieces_; }
  int64_t chunk_pieces() const { return chunk_pieces_; }
  int piece_inputs() const { return type_.getEncoding().block_size / pieces_per_block_; }
  int64_t piece_bytes() const { return piece_bytes_; }  // The bytes of one piece in a panel.

  // Before each chunk, this stores what `factors_of` makes of the groups of its super-blocks.
  void ForEachChunk(llvm::function_ref<GroupFactors(const BlockReader& block, int group)> factors_of,
                    llvm::function_ref<void(Val first_piece, Val end_piece)> body) const;

  // Reads a piece of the current chunk, for the vector of outputs from `output + ahead`. `output` must be a multiple of
  // a power of two that exceeds `ahead`.
  BlockReader Reader(Val output, int ahead, Val piece) const;
  // The same, for the whole block that holds the piece.
  BlockReader Block(Val output, int ahead, Val piece) const;

  // The byte offset of a piece in its panel. Past the last piece, it continues in the same panel of the next strip,
  // which this thread will likely take.
  Val Upcoming(Val piece) const;

  // Prefetches the cache line at offset `bytes + more` in each panel of these outputs.
  void Prefetch(Val output, int outputs, Val bytes, int64_t more) const;

 private:
  Val Factors(Val output, Val piece) const;

  const Target& target_;
  ir::MatrixType type_;
  Val weights_, scratch_;
  int width_, pieces_per_block_;
  int64_t pieces_, chunk_pieces_, piece_bytes_;
};

}  // namespace gemcut::cpu
