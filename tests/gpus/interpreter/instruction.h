#pragma once

#include <spirv_cross/spirv.hpp>
#include <string>

#include "tests/gpus/interpreter/interpreter.h"

namespace gemcut::interpreter {

// SPV_KHR_cooperative_matrix is newer than Debian 12's headers.
enum MatrixOpcode : uint32_t { kOpTypeMatrix = 4456, kOpMatrixLoad, kOpMatrixStore, kOpMatrixMulAdd };

struct Instruction {
  uint32_t opcode = 0;
  uint32_t offset = 0;            // In the module, in bytes.
  uint32_t type = 0, result = 0;  // Ids, or 0.
  std::span<const uint32_t> operands;

  // A Fault whose message finds this instruction in the output of `spirv-dis --raw-id --offsets`.
  Fault Blame(const std::string& problem) const;
};

std::vector<Instruction> Parse(std::span<const uint32_t> module);

}  // namespace gemcut::interpreter
