// The instruction sets that the CPU backend generates code for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/cpu/simd/schedule.h"
#include "runtime/platform/status.h"

namespace gemcut::cpu {

// The instruction that multiplies bytes and sums them into 32-bit lanes. x86 multiplies unsigned bytes by signed ones,
// and Arm signed by signed. kSmmla takes two rows at once, and a target with it also has kSdot.
enum class DotInstruction { kPortable, kMaddubs, kVnni, kSdot, kSmmla };

struct Target {
  std::string name;
  std::string architecture;
  std::vector<std::string> features;  // As LLVM names them.
  int lanes;                          // The 32-bit lanes in a register.
  int registers;
  DotInstruction dot;
  bool has_fma;
  bool has_f16;  // Whether it converts between f16 and f32.
  Schedule schedule;

  bool has_neon_dot() const { return dot == DotInstruction::kSdot || dot == DotInstruction::kSmmla; }
};

bool RunsHere(const Target& target);

// "portable" suits any processor of this machine's architecture, and "native" is the best target that runs here.
absl::StatusOr<Target> FindTarget(std::string_view name);

// The targets in a comma-separated list, each once, the best first.
absl::StatusOr<std::vector<Target>> FindTargets(const std::string& names);

// The names of all the targets that differ in their code, with commas.
std::string NamesForAnyMachine();

// All the targets for this machine's architecture, the best first.
std::vector<Target> HostArchitectureTargets();

}  // namespace gemcut::cpu
