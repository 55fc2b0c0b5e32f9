// A decoded shader. A register holds 32 bits for each thread of a workgroup, and a step runs for all of them at once. A
// vector has a register for each component, with narrow ones in the low bits. A matrix is distributed over its subgroup
// in row-major order: element i is in lane i % subgroup_size of register i / subgroup_size.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "tests/gpus/interpreter/instruction.h"

namespace gemcut::interpreter {

using Register = uint32_t;
using Registers = std::vector<Register>;

class Workgroup;

struct Step {
  // May write anything to the results of threads that are not active.
  using Action = std::function<void(Workgroup&, const Step&)>;

  Action action;
  Registers results, operands;
  const Instruction* source = nullptr;
  bool outlives_block = false;  // If set, the workgroup restores inactive threads' results.
};

inline constexpr uint32_t kReturned = UINT32_MAX;

struct Block {
  std::vector<Step> steps;
  std::optional<Register> condition;
  uint32_t if_true = kReturned, if_false = kReturned;  // Successor blocks, equal if there is no condition.
};

// A variable in a binding, the push constants or shared memory.
struct Array {
  uint32_t id;
  spv::StorageClass storage;
  uint32_t binding = 0;
  uint32_t offset = 0;  // In the binding, or in shared memory.
  uint32_t length = 0;  // Or 0, for all that the binding holds.
  uint32_t stride = 0, element_bytes = 0;
};

struct BuiltIn {
  spv::BuiltIn kind;
  uint32_t component;
  Register target;
};

struct Program {
  std::vector<uint32_t> module;
  std::vector<Instruction> instructions;
  uint32_t threads = 0, subgroup_size = 0, registers = 0, shared_bytes = 0;
  uint64_t most_rounds = 0;
  std::vector<Array> arrays;
  std::map<uint32_t, Register> constants;  // By their bits.
  std::vector<BuiltIn> built_ins;
  std::vector<Block> blocks;  // A construct's merge block comes after all the blocks inside it.
};

// Lets the values that live within one block share registers, which keeps a workgroup's in the processor's cache.
void AllocateRegisters(Program& program);

}  // namespace gemcut::interpreter
