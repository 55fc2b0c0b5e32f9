// What a module says before its functions: types, decorations and the size of a workgroup.
#pragma once

#include "tests/gpus/interpreter/actions.h"

namespace gemcut::interpreter {

struct Type {
  uint32_t opcode = 0;
  uint32_t bits = 0;  // Of a scalar, or of each component.
  bool is_float = false;
  uint32_t registers = 0;  // The registers that one value needs.
  uint32_t inner = 0;      // The type that an array holds, that a pointer points to, or of a structure's only member.
  uint32_t length = 0;     // Of an array, or 0 if it is a runtime array.
  MatrixType matrix;
};

class Declarations {
 public:
  explicit Declarations(const Gpu& gpu) : gpu_(gpu) {}

  // Whether the instruction was a declaration, with nothing left to do for it. Constants are only noted.
  bool Take(const Instruction& instruction);

  const Type& type(uint32_t id) const { return types_.at(id); }
  uint32_t constant(uint32_t id) const;
  std::optional<uint32_t> Decoration(uint32_t id, spv::Decoration kind) const;
  uint32_t threads() const { return threads_; }
  uint32_t entry_point() const { return entry_point_; }

 private:
  Type MakeType(const Instruction& instruction) const;
  Type MakeMatrixType(std::span<const uint32_t> operands) const;
  void TakeExecutionMode(std::span<const uint32_t> operands);

  const Gpu& gpu_;
  std::map<uint32_t, Type> types_;
  std::map<uint32_t, uint32_t> constants_;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> decorations_;
  uint32_t threads_ = 0, entry_point_ = 0;
};

}  // namespace gemcut::interpreter
