// Emits the product of some rows with one strip of a packed matrix.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

struct StripProduct {
  mlir::Value input;   // Arguments of the kernel: f32 or q8 rows,
  mlir::Value matrix;  // and a matrix in panels.
  Val first_row;       // The rows are consecutive from this one,
  Val input_offsets;   // or else start at these bytes of the input: the address of an i64 for each.
  Val row_count;
  Val first_output;  // A packed row of the matrix, at the start of a strip.
  Val sums;          // Receives f32 [row_count][kStripRows].
};

// Each sum takes its terms in ascending order through one fixed sequence of operations, so its bits depend neither on
// the number of rows nor on the tile that it falls in. Products of the same encoding and width share one function, as
// its tiles take most of the time to compile.
void EmitStripProduct(Frame& frame, const StripProduct& product);

}  // namespace gemcut::cpu
