#include <algorithm>

#include "tests/gpus/interpreter/program.h"

namespace gemcut::interpreter {
namespace {

struct Lifetime {
  const Block* block = nullptr;
  const Step* last_use = nullptr;
  bool is_local = false;  // Written before it is read, and in no other block.
};

std::vector<Lifetime> Lifetimes(const Program& program) {
  std::vector<Lifetime> lifetimes(program.registers);
  for (const Block& block : program.blocks) {
    const auto touch = [&](Register value, const Step* step, bool writes) {
      Lifetime& life = lifetimes[value];
      life = {&block, step, life.block == nullptr ? writes : life.is_local && life.block == &block};
    };
    for (const Step& step : block.steps) {
      for (const Register value : step.operands) touch(value, &step, false);
      for (const Register value : step.results) touch(value, &step, true);
    }
    if (block.condition) touch(*block.condition, nullptr, false);
  }
  return lifetimes;
}

}  // namespace

void AllocateRegisters(Program& program) {
  std::vector<Lifetime> lifetimes = Lifetimes(program);
  std::vector<std::optional<Register>> assigned(program.registers);
  Registers free;
  program.registers = 0;
  const auto assign = [&](Register& value) {
    if (!assigned[value] && lifetimes[value].is_local && !free.empty()) {
      assigned[value] = free.back();
      free.pop_back();
    }
    if (!assigned[value]) assigned[value] = program.registers++;
    value = *assigned[value];
  };
  for (auto& [bits, value] : program.constants) assign(value);
  for (BuiltIn& built_in : program.built_ins) assign(built_in.target);
  for (Block& block : program.blocks) {
    for (Step& step : block.steps) {
      step.outlives_block =
          std::ranges::any_of(step.results, [&](Register value) { return !lifetimes[value].is_local; });
      Registers dead;
      for (Registers* values : {&step.operands, &step.results}) {
        for (Register& value : *values) {
          Lifetime& life = lifetimes[value];
          assign(value);
          if (!life.is_local || life.last_use != &step) continue;
          dead.push_back(value);
          life.last_use = nullptr;
        }
      }
      free.insert(free.end(), dead.begin(), dead.end());
    }
    if (block.condition) assign(*block.condition);
  }
}

}  // namespace gemcut::interpreter
