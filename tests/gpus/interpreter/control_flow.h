#pragma once

#include <map>

#include "tests/gpus/interpreter/instruction.h"

namespace gemcut::interpreter {

// The blocks of one function, by their labels.
struct ControlFlow {
  explicit ControlFlow(std::span<const Instruction> function);

  // A value that a block hands to a phi of its successor.
  struct Incoming {
    const Instruction* phi;
    uint32_t value;
  };

  // Returns the reachable blocks in structured order: a construct, its continue target, and then its merge block.
  std::map<uint32_t, uint32_t> positions;
  std::map<uint32_t, std::vector<Incoming>> handed_on;
};

}  // namespace gemcut::interpreter
