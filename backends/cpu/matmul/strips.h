// Emits a linear and its epilogue, one strip of outputs at a time.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// The most rows that a strip takes at once: a multiple of every tile's rows.
inline constexpr int64_t kBlockRows = 264;

// The rows that a strip is computed for.
struct StripRows {
  Val count;
  Val first;   // Without experts, they are consecutive from this one.
  Val expert;  // With experts, they are those that chose this one, and these are the addresses of lists of i64:
  Val slots;   // each one's row * chosen + choice,
  Val inputs;  // and where its input starts, in bytes.
};

// Parts of the same width share their strips, so that an epilogue can combine them.
int64_t StripCount(ir::LinearOp linear);

void EmitStrip(Frame& frame, ir::LinearOp linear, Val strip, const StripRows& rows);

}  // namespace gemcut::cpu
