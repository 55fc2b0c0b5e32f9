// Emits a linear and its epilogue, one strip at a time. A strip is kStripRows consecutive outputs.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// The rows that a strip is computed for.
struct StripRows {
  Val count;
  Val first;  // Without experts: the first of the rows, which are consecutive.
  // With experts: the expert that the rows chose, and the addresses of two lists of i64.
  Val expert;
  Val slots;   // Each row's slot, which is row * chosen + choice.
  Val inputs;  // The byte offset of each row's input.
};

// Projections of the same width share their strips, so that an epilogue can combine them.
int64_t StripCount(ir::LinearOp linear);

// The outputs of a strip that one work item computes.
struct StripPart {
  Val first = 0;
  int width = kStripRows;
};

void EmitStrip(Frame& frame, ir::LinearOp linear, Val strip, const StripRows& rows, const StripPart& part = {});

}  // namespace gemcut::cpu
