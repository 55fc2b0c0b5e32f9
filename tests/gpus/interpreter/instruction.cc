#include "tests/gpus/interpreter/instruction.h"

#include <map>
#include <sstream>

namespace gemcut::interpreter {

Fault Instruction::Blame(const std::string& problem) const {
  static const std::map<uint32_t, const char*> names = {
      {spv::OpLoad, "OpLoad"},
      {spv::OpStore, "OpStore"},
      {spv::OpAtomicIAdd, "OpAtomicIAdd"},
      {spv::OpLoopMerge, "OpLoopMerge"},
      {spv::OpControlBarrier, "OpControlBarrier"},
      {spv::OpGroupNonUniformShuffle, "OpGroupNonUniformShuffle"},
      {spv::OpGroupNonUniformShuffleXor, "OpGroupNonUniformShuffleXor"},
      {kOpTypeMatrix, "OpTypeCooperativeMatrixKHR"},
      {kOpMatrixLoad, "OpCooperativeMatrixLoadKHR"},
      {kOpMatrixStore, "OpCooperativeMatrixStoreKHR"},
      {kOpMatrixMulAdd, "OpCooperativeMatrixMulAddKHR"}};
  std::ostringstream text;
  if (result != 0) text << "%" << result << " = ";
  text << (names.contains(opcode) ? names.at(opcode) : "opcode " + std::to_string(opcode));
  text << " at 0x" << std::hex << offset << ": " << problem;
  return Fault(text.str());
}

std::vector<Instruction> Parse(std::span<const uint32_t> module) {
  constexpr uint32_t kHeaderWords = 5;
  std::vector<Instruction> instructions;
  for (uint32_t at = kHeaderWords; at < module.size(); at += module[at] >> spv::WordCountShift) {
    Instruction next = {.opcode = module[at] & spv::OpCodeMask, .offset = at * 4};
    bool has_result = false;
    bool has_type = false;
    spv::HasResultAndType(static_cast<spv::Op>(next.opcode), &has_result, &has_type);
    has_type |= next.opcode == kOpMatrixLoad || next.opcode == kOpMatrixMulAdd;
    has_result |= has_type || next.opcode == kOpTypeMatrix;
    const std::span words = module.subspan(at + 1, (module[at] >> spv::WordCountShift) - 1);
    if (has_type) next.type = words[0];
    if (has_result) next.result = words[has_type];
    next.operands = words.subspan(has_type + has_result);
    instructions.push_back(next);
  }
  return instructions;
}

}  // namespace gemcut::interpreter
