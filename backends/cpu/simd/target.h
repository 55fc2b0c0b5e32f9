// The instruction sets that the CPU backend generates for, and the tiles that suit each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::cpu {

// How bytes are multiplied and summed into a lane: unsigned by signed ones, except on Arm, where both are signed.
// kSmmla takes two rows at once, and has kSdot too.
enum class DotInstruction { kPortable, kMaddubs, kVnni, kSdot, kSmmla };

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

  bool has_neon_dot() const { return dot == DotInstruction::kSdot || dot == DotInstruction::kSmmla; }
};

bool RunsHere(const Target& target);

// "portable" suits any processor of this machine's architecture, and "native" is the best target that runs here.
absl::StatusOr<Target> FindTarget(std::string_view name);

// The targets of a list with commas, each once, the best first.
absl::StatusOr<std::vector<Target>> FindTargets(const std::string& names);

// All those for this machine's architecture, the best first.
std::vector<Target> HostArchitectureTargets();

}  // namespace gemcut::cpu
