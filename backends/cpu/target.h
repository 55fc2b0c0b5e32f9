// The instruction sets that the CPU backend generates for, and the tiles that suit each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::cpu {

// How four unsigned bytes are multiplied by four signed ones and summed into a lane.
enum class DotInstruction { kPortable, kAvx2, kVnni };

// Vectors of outputs by rows of the batch: the sums that a matmul's inner loop keeps in registers.
struct Tile {
  int vectors;
  int rows;
};

struct Target {
  std::string name;
  std::string architecture;
  std::vector<std::string> features;  // As LLVM names them.
  int lanes;                          // Of 32 bits, in a register.
  int registers;
  DotInstruction dot;
  bool has_fma;
  bool has_f16;  // Conversions to and from f32.
  Tile integer_tile;
  Tile float_tile;
};

// "avx2", "avx512", "portable" (any processor of this machine's architecture), or "native" for the best that runs here.
absl::StatusOr<Target> FindTarget(std::string_view name);

}  // namespace gemcut::cpu
