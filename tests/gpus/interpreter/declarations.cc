#include "tests/gpus/interpreter/declarations.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace gemcut::interpreter {

bool Declarations::Take(const Instruction& instruction) {
  const std::span operands = instruction.operands;
  switch (instruction.opcode) {
    case spv::OpCapability:
    case spv::OpExtension:
    case spv::OpExtInstImport:
    case spv::OpMemoryModel:
    case spv::OpString:
    case spv::OpName:
    case spv::OpMemberName:
    case spv::OpTypeVoid:
    case spv::OpTypeFunction:
      return true;
    case spv::OpEntryPoint:
      entry_point_ = operands[1];
      return true;
    case spv::OpExecutionMode:
      TakeExecutionMode(operands);
      return true;
    case spv::OpDecorate:
      decorations_[{operands[0], operands[1]}] = operands.back();
      return true;
    case spv::OpMemberDecorate:
      decorations_[{operands[0], operands[2]}] = operands.back();
      return true;
    case spv::OpTypeBool:
    case spv::OpTypeInt:
    case spv::OpTypeFloat:
    case spv::OpTypeVector:
    case spv::OpTypeArray:
    case spv::OpTypeRuntimeArray:
    case spv::OpTypeStruct:
    case spv::OpTypePointer:
    case kOpTypeMatrix:
      types_[instruction.result] = MakeType(instruction);
      return true;
    case spv::OpConstant:
      constants_[instruction.result] = operands[0];
      return false;
    default:
      return false;
  }
}

uint32_t Declarations::constant(uint32_t id) const {
  if (!constants_.contains(id)) throw Fault(absl::StrCat("the interpreter needs %", id, " to be a constant"));
  return constants_.at(id);
}

std::optional<uint32_t> Declarations::Decoration(uint32_t id, spv::Decoration kind) const {
  const auto found = decorations_.find({id, kind});
  return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

void Declarations::TakeExecutionMode(std::span<const uint32_t> operands) {
  if (operands[1] == spv::ExecutionModeLocalSize && operands[3] == 1 && operands[4] == 1) {
    threads_ = operands[2];
  } else if (operands[1] != spv::ExecutionModeRoundingModeRTE) {
    throw Fault("the interpreter lacks this execution mode");
  }
}

Type Declarations::MakeType(const Instruction& instruction) const {
  const std::span operands = instruction.operands;
  const uint32_t opcode = instruction.opcode;
  switch (opcode) {
    case spv::OpTypeBool:
      return {.opcode = opcode, .bits = 32, .registers = 1};
    case spv::OpTypeInt:
    case spv::OpTypeFloat:
      if (operands[0] > 32) throw Fault("the interpreter lacks scalars of 64 bits");
      return {.opcode = opcode, .bits = operands[0], .is_float = opcode == spv::OpTypeFloat, .registers = 1};
    case spv::OpTypeVector:
      return {.opcode = opcode,
              .bits = type(operands[0]).bits,
              .is_float = type(operands[0]).is_float,
              .registers = operands[1]};
    case spv::OpTypeArray:
      return {.opcode = opcode, .inner = operands[0], .length = constant(operands[1])};
    case spv::OpTypePointer:
      return {.opcode = opcode, .inner = operands[1]};
    case kOpTypeMatrix:
      return MakeMatrixType(operands);
    default:
      if (operands.size() != 1) throw Fault("the interpreter lacks structures of several members");
      return {.opcode = opcode, .inner = operands[0]};
  }
}

Type Declarations::MakeMatrixType(std::span<const uint32_t> operands) const {
  enum Use : uint32_t { kA, kB, kAccumulator };
  const Type& component = type(operands[0]);
  const uint32_t rows = constant(operands[2]);
  const uint32_t columns = constant(operands[3]);
  const uint32_t use = constant(operands[4]);
  const auto fits = [&](const MatrixShape& shape) {
    const uint32_t bits = use == kAccumulator ? 32 : shape.integers ? 8 : 16;
    return shape.integers != component.is_float && component.bits == bits && rows == (use == kB ? shape.k : shape.m) &&
           columns == (use == kA ? shape.k : shape.n);
  };
  if (constant(operands[1]) != spv::ScopeSubgroup || std::ranges::none_of(gpu_.matrices, fits)) {
    throw Fault(absl::StrCat("the GPU lacks a matrix of ", rows, "x", columns, component.is_float ? " f" : " int",
                             component.bits, " as ", std::array{"A", "B", "an accumulator"}.at(use)));
  }
  return {.opcode = kOpTypeMatrix,
          .bits = component.bits,
          .is_float = component.is_float,
          .registers = rows * columns / gpu_.subgroup_size,
          .matrix = {rows, columns, component.bits / 8}};
}

}  // namespace gemcut::interpreter
