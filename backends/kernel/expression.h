// Writes kernel MLIR as if it were arithmetic: `Store(out + i, Load(type, in + i) * 2.0)` emits four ops.
//
// The operands of an operator are converted to one type: a C++ number takes the other's type, and a scalar is broadcast
// to a vector. Adding to a pointer counts bytes. Integers are signed unless a name says otherwise.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "mlir/IR/Builders.h"

namespace gemcut::kernel {

// While an EmitInto is alive, this thread's expressions are appended to its block.
class EmitInto {
 public:
  explicit EmitInto(mlir::Block* block);
  EmitInto(const EmitInto&) = delete;
  EmitInto& operator=(const EmitInto&) = delete;
  ~EmitInto();

 private:
  mlir::OpBuilder builder_;
  mlir::OpBuilder* outer_;
  mlir::Block* outer_scope_;
};

// The builder that expressions go to, for ops that this file lacks.
mlir::OpBuilder& Builder();

template <typename Op, typename... Arguments>
Op Create(const Arguments&... arguments) {
  return Op::create(Builder(), Builder().getUnknownLoc(), arguments...);
}

void LoadDialects(mlir::MLIRContext& context);

using Type = mlir::Type;

// These are scalar types for 0 lanes, and otherwise vector types.
Type Int(int bits, int lanes = 0);
Type F16(int lanes = 0);
Type F32(int lanes = 0);
Type F64(int lanes = 0);
Type Pointer();

class Val {
 public:
  Val() = default;
  explicit Val(mlir::Value value) : value_(value) {}
  Val(int number) : Val(int64_t{number}) {}
  Val(int64_t number);
  Val(double number);

  mlir::Value value() const { return value_; }
  Type type() const { return value_.getType(); }
  int lanes() const;

 private:
  mlir::Value value_;
};

using Vals = std::vector<Val>;

// Gives `x` the name that it has in dumps, unless it is a constant, and returns it.
Val Named(std::string_view name, Val x);

// A number, or a scalar of the right element type, as a value of `type`.
Val Broadcast(Type type, Val scalar);

Val operator+(Val a, Val b);
Val operator-(Val a, Val b);
Val operator*(Val a, Val b);
Val operator/(Val a, Val b);  // Integers must not be negative, here and for %.
Val operator%(Val a, Val b);
Val operator&(Val a, Val b);
Val operator|(Val a, Val b);
Val operator^(Val a, Val b);
Val operator<<(Val a, Val b);
Val operator>>(Val a, Val b);  // Shifts zeros in.
Val ShiftRightSigned(Val a, Val b);

// Comparisons are false if either operand is NaN.
Val operator<(Val a, Val b);
Val operator>(Val a, Val b);
Val operator<=(Val a, Val b);
Val operator>=(Val a, Val b);
Val Equal(Val a, Val b);

Val Select(Val condition, Val if_true, Val if_false);
Val Min(Val a, Val b);  // Both give `a` if either is NaN.
Val Max(Val a, Val b);
Val Sqrt(Val x);
Val FusedMultiplyAdd(Val a, Val b, Val c);

// Changes the element type, keeping the value. A float becomes an integer by dropping its fraction.
Val Convert(Type type, Val x);
Val ZeroExtend(Type type, Val x);
Val Bitcast(Type type, Val x);

Val Iota(int lanes);  // The i32 vector 0, 1, 2...
Val Lane(Val vector, int lane);
// Lane i of the result is lane pick(i) of a and b laid end to end.
Val Shuffle(Val a, Val b, int lanes, llvm::function_ref<int(int)> pick);

// Addresses need no alignment.
Val Load(Type type, Val address);
void Store(Val address, Val value);
// Prefetches into L2. A prefetch into L1 would hold one of the few fill buffers that loads need.
void Prefetch(Val address);

// The address of the module's read-only data of this name. The first call gives it these bytes.
Val ConstantData(const std::string& name, std::string_view bytes);

Val Intrinsic(std::string_view name, Type result, const Vals& arguments);

// Passes `x` through an empty inline assembly statement with this operand constraint. That costs no instruction, but
// stops the code generator from reordering such values.
Val InOrder(Val x, std::string_view constraint);

// for (i = begin; i < end; i += step), over the type of the bounds, which is i64 if they are all numbers. Fold also
// carries values from each iteration to the next, and returns the final ones. `name` is that of `i` in dumps.
void For(std::string_view name, Val begin, Val end, Val step, llvm::function_ref<void(Val i)> body);
Vals Fold(std::string_view name, Val begin, Val end, Val step, const Vals& initial,
          llvm::function_ref<Vals(Val i, Vals carried)> body);
void If(Val condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise = nullptr);
// The values that `then` computes if the condition holds, and otherwise those that `otherwise` has or computes.
Vals IfElse(Val condition, llvm::function_ref<Vals()> then, const Vals& otherwise);
Vals IfElse(Val condition, llvm::function_ref<Vals()> then, llvm::function_ref<Vals()> otherwise);

// Calls the module's function of this name. The first call emits it from `body`, which may use only its parameters.
void Call(const std::string& name, const Vals& arguments, llvm::function_ref<void(const Vals& parameters)> body);

}  // namespace gemcut::kernel
