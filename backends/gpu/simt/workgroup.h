// The context of one shader's code: its thread's index, its push constants, its memory and a few instructions. Integers
// are all i32, and values are scalars except on their way to and from memory.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/kernel/expression.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/artifact/format.h"

namespace gemcut::gpu {

using kernel::Val;
using kernel::Vals;

// The shape of a cooperative matrix multiply-add: [m][n] += [m][k] * [k][n]. Floats accumulate in f32, and int8 in i32.
struct MatrixShape {
  enum class OperandType { kF16, kF32, kInt8 };
  int m, n, k;
  OperandType operands;

  int bits() const { return operands == OperandType::kF32 ? 32 : operands == OperandType::kF16 ? 16 : 8; }
  int WordsOf(int elements) const { return elements * bits() / 32; }
};

// The GPU features that a shader may use. The defaults are the minimum that Vulkan guarantees.
struct Capabilities {
  std::string name = "basic";
  int threads = 128;
  int shared_bytes = 16 << 10;
  bool subgroups = false;  // Full subgroups with shuffles, of a size from 8 to 64 that is fixed at load time.
  bool integer_dot = false;
  int subgroup_size = 0;  // Nonzero if the shader needs exactly this size, as cooperative matrices do.
  std::optional<MatrixShape> matrices;

  bool Has(MatrixShape::OperandType operands) const { return matrices && matrices->operands == operands; }

  // Among the GPUs with matrices, Intel's give a thread half as many registers as the others do.
  bool has_few_registers() const { return subgroup_size == 16; }
};

// Names in kernel MLIR for what its dialects lack. kBindingAttr marks a buffer with its descriptor's index.
inline constexpr std::string_view kBindingAttr = "gemcut.binding";
inline constexpr std::string_view kUnpackHalves = "unpack_halves";
inline constexpr std::string_view kPackHalves = "pack_halves";
inline constexpr std::string_view kDot4 = "dot4";
inline constexpr std::string_view kMatrixToFloats = "matrix_to_floats";

void LoadDialects(mlir::MLIRContext& context);

inline Val I32(Val number) { return Broadcast(kernel::Int(32), number); }
inline Val Float(Val number) { return Broadcast(kernel::F32(), number); }
inline Val AsFloat(Val bits) { return Bitcast(kernel::F32(), bits); }
inline Val AsBits(Val x) { return Bitcast(kernel::Int(32), x); }
inline Val MagnitudeBits(Val x) { return AsBits(x) & INT32_MAX; }  // These order as magnitudes do, with NaN last.
inline Val ToFloat(Val integer) { return Convert(kernel::F32(), integer); }

// The expression layer's loops, over i32. They are objects, so that argument-dependent lookup cannot pick the
// originals.
inline constexpr auto For = [](std::string_view name, Val begin, Val end, Val step,
                               llvm::function_ref<void(Val i)> body) {
  kernel::For(name, I32(begin), end, step, body);
};
inline constexpr auto Fold = [](std::string_view name, Val begin, Val end, Val step, const Vals& initial,
                                llvm::function_ref<Vals(Val i, Vals carried)> body) {
  return kernel::Fold(name, I32(begin), end, step, initial, body);
};

// Fold, for a body that carries one value.
inline Val FoldOne(std::string_view name, Val begin, Val end, Val step, Val initial,
                   llvm::function_ref<Val(Val i, Val carried)> body) {
  return Fold(name, begin, end, step, {initial}, [&](Val i, Vals carried) { return Vals{body(i, carried[0])}; })[0];
}

// An i32 as the index type that MLIR's memory ops take.
mlir::Value ToIndex(Val index);

// The GPU's own exp, which is quicker than kernel::Exp and a few bits less exact.
Val NativeExp(Val x);

class Workgroup;

// An array in a buffer or in shared memory. An index counts in units of the access: 1, 2 or 4 words or, in shared
// memory, any multiple of the array's element.
class Memory {
 public:
  Memory() = default;

  Vals Words(int count, Val index) const;
  Vals Floats(int count, Val index) const;
  Val Word(Val index) const { return Words(1, index).front(); }
  Val Float(Val index) const { return Floats(1, index).front(); }

  void Store(Val index, const Vals& values) const;
  Val AtomicAdd(Val index, Val amount) const;  // Returns the old value.

  // The memref. For a buffer, its elements have `lanes` words.
  mlir::Value View(int lanes, bool writes) const;

 private:
  friend class Workgroup;

  Workgroup* workgroup_ = nullptr;
  int binding_ = 0;
  mlir::Value shared_;
};

// Adds a gpu.module with one kernel to `code`. While it lives, expressions go to that kernel.
class Workgroup {
 public:
  Workgroup(mlir::ModuleOp code, const std::string& name, Capabilities capabilities);
  Workgroup(const Workgroup&) = delete;
  Workgroup& operator=(const Workgroup&) = delete;
  ~Workgroup();

  const Capabilities& capabilities() const { return capabilities_; }
  int threads() const { return capabilities_.threads; }
  Val thread() const { return thread_; }  // The threads of a subgroup are consecutive.
  Val block() const { return block_; }
  Val item() const { return item_; }
  Val Constant(int32_t LaunchConstants::* field) const;
  Val rows() const { return Constant(&LaunchConstants::rows); }

  // `binding` is an index into the dispatch's bindings.
  Memory Buffer(int binding);

  // Shared memory with `count` elements of `lanes` words. To Shared, a name gives the same array again.
  Memory Shared(const std::string& name, int64_t count, int lanes = 1);
  Memory NewShared(std::string_view name, int64_t count, int lanes = 1);

  // Every thread must reach the barrier. It makes earlier stores to shared memory visible to all of them.
  void Barrier();

  // These need `subgroups`. Shuffle returns the x of thread `thread() ^ distance`.
  Val SubgroupSize() const { return subgroup_size_; }
  Val Shuffle(Val x, int distance);
  Val subgroup() const { return subgroup_; }

  // The two f16s of a word, the low one first.
  Vals UnpackHalves(Val word);
  Val PackHalves(Val low, Val high);  // Rounds to nearest. Only a GPU with matrices of f16 can.

  // The sum of the products of two words' signed bytes.
  Val Dot4(Val a, Val b);

  Val CallBuiltIn(std::string_view name, kernel::Type result, const Vals& arguments);

  // The bindings, memory and features that the shader has used so far.
  schema::ShaderT Describe() const;
  bool has_barrier() const { return has_barrier_; }
  mlir::Operation* module() const { return module_; }

 protected:
  void NameBindings(std::vector<std::string> names) { binding_names_ = std::move(names); }

 private:
  friend class Memory;
  mlir::Value BufferView(int binding, int lanes, bool writes);

  Capabilities capabilities_;
  mlir::Operation* module_;
  mlir::Operation* function_;
  kernel::EmitInto scope_;
  Val thread_, block_, item_, subgroup_, subgroup_size_;
  std::vector<schema::ShaderBinding> bindings_;
  std::vector<std::string> binding_names_;
  std::map<std::pair<int, int>, mlir::Value> views_;  // By binding and lanes.
  std::map<std::string, mlir::Value> shared_;
  int64_t shared_bytes_ = 0;
  bool has_barrier_ = false;
  bool has_dot_ = false;
};

}  // namespace gemcut::gpu
