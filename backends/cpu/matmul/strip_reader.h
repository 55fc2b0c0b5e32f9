// Emits the reads of one strip of a packed matrix, a piece at a time. A piece is a block or, where blocks of integer
// codes are long, one run of a block. So a loop over pieces is short code in every encoding.
#pragma once

#include "backends/cpu/simd/panel_reader.h"

namespace gemcut::cpu {

class StripReader {
 public:
  // A chunk is as many whole blocks as `chunk_inputs` holds. `weights` is the strip's first panel.
  StripReader(const Target& target, ir::MatrixType type, int chunk_inputs, Val weights, Val scratch);
  static int64_t ScratchBytes(const Encoding& encoding, int chunk_inputs);

  int64_t pieces() const { return pieces_; }
  int64_t chunk_pieces() const { return chunk_pieces_; }
  int piece_inputs() const { return type_.getEncoding().block_size / pieces_per_block_; }
  int64_t piece_bytes() const { return piece_bytes_; }  // Its share of a panel.

  void ForEachChunk(llvm::function_ref<void(Val first_piece, Val end_piece)> body) const;

  // A piece of the current chunk, for the vector of outputs from `output + ahead`. The first is a multiple of a power
  // of two that is above the second.
  BlockReader Reader(Val output, int ahead, Val piece) const;

  // The bytes from the start of a panel to one of its pieces or, past its end, to one of the same panel in the next
  // strip, which this thread will likely take.
  Val Upcoming(Val piece) const;

  // Asks for the line `bytes + more` into the panels of some outputs.
  void Prefetch(Val output, int outputs, Val bytes, int64_t more) const;

 private:
  Val Factors(Val output, Val piece) const;

  const Target& target_;
  ir::MatrixType type_;
  Val weights_, scratch_;
  int pieces_per_block_;
  int64_t pieces_, chunk_pieces_, piece_bytes_;
};

}  // namespace gemcut::cpu
