// What the code of one shader can reach: its thread's number, its constants, its memory and a few instructions.
// Integers are all i32, and values are scalars but on their way to and from memory.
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

// Cooperative matrices that add [m][k] times [k][n] to [m][n]. Sums of floats are f32, and those of int8 are int32.
struct MatrixShape {
  enum class Factors { kF16, kF32, kInt8 };
  int m, n, k;
  Factors factors;

  int bits() const { return factors == Factors::kF32 ? 32 : factors == Factors::kF16 ? 16 : 8; }
  int WordsOf(int elements) const { return elements * bits() / 32; }
};

// What a shader may ask of a GPU. The defaults are the least that Vulkan allows one to have.
struct Abilities {
  std::string name = "basic";
  int threads = 128;
  int shared_bytes = 16 << 10;
  bool subgroups = false;  // Full ones, with shuffles, of a size from 8 to 64 that is fixed when the shader is loaded.
  bool integer_dot = false;
  int subgroup_size = 0;  // If only one size will do, as with matrices.
  std::optional<MatrixShape> matrices;

  bool Has(MatrixShape::Factors factors) const { return matrices && matrices->factors == factors; }
};

// The names that kernel MLIR gives to what its dialects lack. The first is on a buffer, as its descriptor's number.
inline constexpr std::string_view kBindingAttr = "gemcut.binding";
inline constexpr std::string_view kUnpackHalves = "unpack_halves";
inline constexpr std::string_view kPackHalves = "pack_halves";
inline constexpr std::string_view kDot4 = "dot4";
inline constexpr std::string_view kMatrixToFloats = "matrix_to_floats";

void LoadDialects(mlir::MLIRContext& context);

inline Val I32(Val number) { return Spread(kernel::Int(32), number); }
inline Val Float(Val number) { return Spread(kernel::F32(), number); }
inline Val AsFloat(Val bits) { return Bitcast(kernel::F32(), bits); }
inline Val AsBits(Val x) { return Bitcast(kernel::Int(32), x); }
inline Val MagnitudeBits(Val x) { return AsBits(x) & INT32_MAX; }  // They order as magnitudes do, with NaN last.
inline Val ToFloat(Val integer) { return Convert(kernel::F32(), integer); }

// As in the expression layer, but over i32. They are objects so that an argument's namespace cannot bring in the
// others.
inline constexpr auto For = [](Val begin, Val end, Val step, llvm::function_ref<void(Val i)> body) {
  kernel::For(I32(begin), end, step, body);
};
inline constexpr auto Fold = [](Val begin, Val end, Val step, const Vals& initial,
                                llvm::function_ref<Vals(Val i, Vals carried)> body) {
  return kernel::Fold(I32(begin), end, step, initial, body);
};

// Fold, for a body that carries one value.
inline Val FoldOne(Val begin, Val end, Val step, Val initial, llvm::function_ref<Val(Val i, Val carried)> body) {
  return Fold(begin, end, step, {initial}, [&](Val i, Vals carried) { return Vals{body(i, carried[0])}; })[0];
}

// The values of one arm or of the other.
Vals Either(Val condition, llvm::function_ref<Vals()> then, llvm::function_ref<Vals()> otherwise);

// The GPU's own, which is quicker than kernel::Exp and a few bits less exact.
Val NativeExp(Val x);

class Workgroup;

// An array in a buffer or in shared memory. An index counts items of as many words as are loaded or stored: 1, 2 or 4,
// or in shared memory any multiple of the array's own element.
class Memory {
 public:
  Memory() = default;

  Vals Words(int count, Val index) const;
  Vals Floats(int count, Val index) const;
  Val Word(Val index) const { return Words(1, index).front(); }
  Val Float(Val index) const { return Floats(1, index).front(); }

  void Store(Val index, const Vals& values) const;
  Val AtomicAdd(Val index, Val amount) const;  // Gives what was there.

  // The memref. A buffer's has elements of that many words.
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
  Workgroup(mlir::ModuleOp code, const std::string& name, Abilities abilities);
  Workgroup(const Workgroup&) = delete;
  Workgroup& operator=(const Workgroup&) = delete;
  ~Workgroup();

  const Abilities& abilities() const { return abilities_; }
  int threads() const { return abilities_.threads; }
  Val thread() const { return thread_; }  // Those of a subgroup are consecutive.
  Val block() const { return block_; }
  Val item() const { return item_; }
  Val Constant(int32_t LaunchConstants::* field) const;
  Val rows() const { return Constant(&LaunchConstants::rows); }

  // By its place among the dispatch's bindings.
  Memory Buffer(int binding);

  // Shared memory with `count` elements of `lanes` words. A name gives the same array again, and "" a new one.
  Memory Shared(const std::string& name, int64_t count, int lanes = 1);

  // Every thread must reach it. What any has stored in shared memory, all can then load.
  void Barrier();

  // These need `subgroups`. Shuffle gives the x of the thread whose number differs in the bits of `distance`.
  Val SubgroupSize() const { return subgroup_size_; }
  Val Shuffle(Val x, int distance);
  Val subgroup() const { return subgroup_; }

  // The two f16s of a word, the low one first.
  Vals UnpackHalves(Val word);
  Val PackHalves(Val low, Val high);  // Rounds to nearest. Only a GPU with matrices of f16 can.

  // The sum of the products of two words' signed bytes.
  Val Dot4(Val a, Val b);

  Val CallBuiltIn(std::string_view name, kernel::Type result, const Vals& arguments);

  // What the shader has needed so far.
  schema::ShaderT Describe() const;
  bool has_barrier() const { return has_barrier_; }
  mlir::Operation* module() const { return module_; }

 private:
  friend class Memory;
  mlir::Value BufferView(int binding, int lanes, bool writes);

  Abilities abilities_;
  mlir::Operation* module_;
  mlir::Operation* function_;
  kernel::EmitInto scope_;
  Val thread_, block_, item_, subgroup_, subgroup_size_;
  std::vector<schema::ShaderBinding> bindings_;
  std::map<std::pair<int, int>, mlir::Value> views_;  // By binding and lanes.
  std::map<std::string, mlir::Value> shared_;
  int64_t shared_bytes_ = 0;
  bool has_barrier_ = false;
  bool has_dot_ = false;
};

}  // namespace gemcut::gpu
