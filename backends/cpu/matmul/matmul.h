// Emits the matmul of some rows with one strip of a packed matrix.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

struct StripProduct {
  mlir::Value input;   // An argument of the kernel: rows of f32, q8 or i8.
  mlir::Value matrix;  // An argument of the kernel: a matrix in panels.
  Val first_row;       // The first row, if the rows are consecutive.
  Val input_offsets;   // Otherwise, the address of a list of i64: each row's byte offset in the input.
  Val row_count;
  Val first_output;  // A packed row of the matrix, at the start of a strip.
  int width;         // The outputs to compute: kStripRows, or fewer whole panels for a narrow strip.
  Val sums;          // Receives f32 [row_count][kStripRows].
};

// Each sum takes its terms in ascending order through one fixed sequence of operations, so it is batch-invariant: it
// depends neither on the number of rows nor on its tile. Matmuls of the same encoding and width share one function,
// because their tiles take most of the compile time.
void EmitStripProduct(Frame& frame, const StripProduct& product);

}  // namespace gemcut::cpu
