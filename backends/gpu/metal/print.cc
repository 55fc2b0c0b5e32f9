// Each value becomes a variable. Integers are unsigned, so that they wrap as MLIR's do, and are cast where a sign
// counts.
#include "backends/gpu/metal/print.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "backends/gpu/simt/workgroup.h"
#include "ir/dialect/names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace gemcut::metal {
namespace {

namespace ops = mlir::gpu;

// Kernels round by adding and subtracting a constant, and look for NaNs, so no profile can have fast maths. Compilers
// before Metal 3.2 ignore math_mode, and the runtime's option does its work.
constexpr std::string_view kPreamble = R"(#pragma clang diagnostic ignored "-Wunknown-pragmas"
#pragma clang diagnostic ignored "-Wunused-variable"
#pragma clang diagnostic ignored "-Wtautological-compare"
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
#include <metal_stdlib>

using namespace metal;

)";

// Each op's source, keyed by its name and any predicate, callee or address space. $0 is its first operand, and $T
// its type.
const std::map<std::string, std::string, std::less<>> kExpressions = {
    {"arith.addi", "$0 + $1"},
    {"arith.subi", "$0 - $1"},
    {"arith.muli", "$0 * $1"},
    {"arith.divui", "$0 / $1"},
    {"arith.remui", "$0 % $1"},
    {"arith.andi", "$0 & $1"},
    {"arith.ori", "$0 | $1"},
    {"arith.xori", "$0 ^ $1"},
    {"arith.shli", "$0 << $1"},
    {"arith.shrui", "$0 >> $1"},
    {"arith.shrsi", "uint(int($0) >> $1)"},
    {"arith.cmpi eq", "$0 == $1"},
    {"arith.cmpi slt", "int($0) < int($1)"},
    {"arith.cmpi sle", "int($0) <= int($1)"},
    {"arith.addf", "$0 + $1"},
    {"arith.subf", "$0 - $1"},
    {"arith.mulf", "$0 * $1"},
    {"arith.divf", "$0 / $1"},
    {"arith.cmpf oeq", "$0 == $1"},
    {"arith.cmpf olt", "$0 < $1"},
    {"arith.cmpf ole", "$0 <= $1"},
    {"arith.select", "$0 ? $1 : $2"},
    {"arith.bitcast", "as_type<$T>($0)"},
    {"arith.index_cast", "$0"},
    {"arith.sitofp", "$T(int($0))"},
    {"arith.fptosi", "uint(int($0))"},
    {"math.exp", "exp($0)"},
    {"math.sqrt", "sqrt($0)"},
    {"math.fma", "fma($0, $1, $2)"},
    {"vector.from_elements", "$T($0, $1, $2, $3)"},
    {"memref.load", "$0[$1]"},
    {"memref.store", "$1[$2] = $0"},
    {"memref.atomic_rmw device", "atomic_fetch_add_explicit((device atomic_uint*)&$1[$2], $0, memory_order_relaxed)"},
    {"memref.atomic_rmw threadgroup",
     "atomic_fetch_add_explicit((threadgroup atomic_uint*)&$1[$2], $0, memory_order_relaxed)"},
    {Cat("func.call ", gpu::kUnpackHalves), "float2(as_type<half2>($0))"},
    {Cat("func.call ", gpu::kPackHalves), "as_type<uint>(half2(float2($0, $1)))"},
    {"gpu.block_id x", "group.x"},
    {"gpu.block_id y", "group.y"},
    {"gpu.subgroup_id", "simdgroup"},
    {"gpu.lane_id", "lane"},
    {"gpu.shuffle", "simd_shuffle_xor($0, ushort($1))"},
    {"gpu.barrier", "threadgroup_barrier(mem_flags::mem_threadgroup)"},
    {"gpu.subgroup_mma_constant_matrix", "make_filled_simdgroup_matrix<float, 8, 8>($0)"},
    {"gpu.return", "return"},
};

std::string TypeName(mlir::Type type) {
  if (const auto vector = mlir::dyn_cast<mlir::VectorType>(type))
    return Cat(TypeName(vector.getElementType()), vector.getNumElements());
  if (const auto matrix = mlir::dyn_cast<ops::MMAMatrixType>(type))
    return Cat("simdgroup_", TypeName(matrix.getElementType()), "8x8");
  if (type.isInteger(1)) return "bool";
  return type.isF32() ? "float" : type.isF16() ? "half" : "uint";
}

std::string Literal(mlir::Attribute value) {
  if (const auto integer = mlir::dyn_cast<mlir::IntegerAttr>(value))
    return Cat(static_cast<uint32_t>(integer.getValue().getZExtValue()), "u");
  const llvm::APFloat number = mlir::cast<mlir::FloatAttr>(value).getValue();
  if (number.isFinite()) return absl::StrFormat("%.8ef", number.convertToFloat());
  return Cat("as_type<float>(", number.bitcastToAPInt().getZExtValue(), "u)");
}

std::string KeyOf(mlir::Operation* op) {
  const llvm::StringRef detail = llvm::TypeSwitch<mlir::Operation*, llvm::StringRef>(op)
                                     .Case<mlir::arith::CmpIOp, mlir::arith::CmpFOp>(
                                         [](auto compare) { return stringifyEnum(compare.getPredicate()); })
                                     .Case([](ops::BlockIdOp id) { return stringifyEnum(id.getDimension()); })
                                     .Case([](mlir::func::CallOp call) { return call.getCallee(); })
                                     .Case([](mlir::memref::AtomicRMWOp add) {
                                       return add.getMemRefType().hasStaticShape() ? "threadgroup" : "device";
                                     })
                                     .Default(llvm::StringRef());
  return Cat(op->getName().getStringRef().str(), detail.empty() ? "" : " ", detail.str());
}

class Printer {
 public:
  bool uses_names = false;
  std::string text{kPreamble};
  std::string unknown;  // An op that has no source.

  void Kernel(ops::GPUFuncOp kernel, const schema::ShaderT& shader) {
    Line("kernel void ", kMetalKernelName, "(");
    Line("    constant uint* constants [[buffer(", kMetalConstantsIndex, ")]],");
    const auto space = [&](int64_t binding) {
      return shader.bindings[binding].written() ? "device " : "const device ";
    };
    for (int64_t i = 0; i < std::ssize(shader.bindings); ++i)
      Line("    ", space(i), "void* buffer", i, " [[buffer(", i, ")]],");
    Line("    uint3 group [[threadgroup_position_in_grid]],");
    Line("    uint simdgroup [[simdgroup_index_in_threadgroup]],");
    Line("    uint lane [[thread_index_in_simdgroup]]) {");
    ++depth_;
    names_[kernel.getArgument(0)] = "constants";
    for (const mlir::BlockArgument array : kernel.front().getArguments().drop_front()) {
      const auto type = mlir::cast<mlir::MemRefType>(array.getType());
      if (array.getArgNumber() >= kernel.getNumArguments()) {
        Line("threadgroup ", TypeName(type.getElementType()), " ", Name(array), "[", type.getNumElements(), "];");
        continue;
      }
      const int64_t binding =
          kernel.getArgAttrOfType<mlir::IntegerAttr>(array.getArgNumber(), gpu::kBindingAttr).getInt();
      const std::string pointer = Cat(space(binding), TypeName(type.getElementType()), "*");
      Line(pointer, " ", Name(array), " = (", pointer, ")buffer", binding, ";");
    }
    --depth_;
    Body(kernel.front(), {});
    Line("}");
  }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    text += Cat(std::string(2 * depth_, ' '), parts..., "\n");
  }

  // The number keeps a name apart from the others, and from the language's own.
  std::string Name(mlir::Value value) {
    std::string name = uses_names ? ir::NameOf(value.getLoc()) : "";
    std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
    if (name.empty() || !llvm::isAlpha(name.front())) name.insert(0, "v");
    return names_.try_emplace(value, Cat(name, name == "v" ? "" : "_", names_.size())).first->second;
  }
  void Declare(mlir::Value value) { Line(TypeName(value.getType()), " ", Name(value), ";"); }
  void Define(mlir::Value value, const std::string& expression) {
    Line(TypeName(value.getType()), " ", Name(value), " = ", expression, ";");
  }

  // Prints a block, and assigns what it yields to `results`.
  void Body(mlir::Block& block, mlir::ValueRange results) {
    ++depth_;
    // Carried values are copied, so that a yield may swap them.
    for (const auto [carried, result] : llvm::zip(block.getArguments().take_back(results.size()), results))
      Define(carried, Name(result));
    for (mlir::Operation& op : block) {
      if (!mlir::isa<mlir::scf::YieldOp>(op)) {
        Statement(&op);
        continue;
      }
      for (const auto [result, value] : llvm::zip_equal(results, op.getOperands()))
        Line(Name(result), " = ", Name(value), ";");
    }
    --depth_;
  }

  void Statement(mlir::Operation* op) {
    llvm::TypeSwitch<mlir::Operation*>(op)
        .Case<mlir::scf::ForOp, mlir::scf::IfOp, ops::SubgroupMmaLoadMatrixOp, ops::SubgroupMmaStoreMatrixOp,
              ops::SubgroupMmaComputeOp, ops::SubgroupMmaElementwiseOp>([&](auto known) { Write(known); })
        .Case([&](mlir::arith::ConstantOp constant) { Define(constant, Literal(constant.getValue())); })
        .Case([&](mlir::vector::ExtractOp lane) {
          Define(lane, Cat(Name(lane.getSource()), ".", std::string(1, "xyzw"[lane.getStaticPosition()[0]])));
        })
        .Default([&](mlir::Operation*) { WriteExpression(op); });
  }

  void WriteExpression(mlir::Operation* op) {
    const auto form = kExpressions.find(KeyOf(op));
    if (form == kExpressions.end()) {
      unknown = KeyOf(op);
      return;
    }
    std::vector<std::pair<std::string, std::string>> parts;
    for (mlir::OpOperand& operand : op->getOpOperands())
      parts.emplace_back(Cat("$", operand.getOperandNumber()), Name(operand.get()));
    if (op->getNumResults() == 0) return Line(absl::StrReplaceAll(form->second, parts), ";");
    parts.emplace_back("$T", TypeName(op->getResult(0).getType()));
    const bool is_pair = mlir::isa<mlir::vector::FromElementsOp>(op) && op->getNumOperands() == 2;
    Define(op->getResult(0), absl::StrReplaceAll(is_pair ? std::string("$T($0, $1)") : form->second, parts));
  }

  void Write(mlir::scf::ForOp loop) {
    for (const auto [result, initial] : llvm::zip(loop.getResults(), loop.getInitArgs())) Define(result, Name(initial));
    const std::string i = Name(loop.getInductionVar());
    Line("#pragma clang loop unroll(disable)");  // Emitters unroll where they want it, and more causes spills.
    Line("for (uint ", i, " = ", Name(loop.getLowerBound()), "; int(", i, ") < int(", Name(loop.getUpperBound()), "); ",
         i, " += ", Name(loop.getStep()), ") {");
    Body(*loop.getBody(), loop.getResults());
    Line("}");
  }

  void Write(mlir::scf::IfOp branch) {
    for (const mlir::Value result : branch.getResults()) Declare(result);
    Line("if (", Name(branch.getCondition()), ") {");
    Body(*branch.thenBlock(), branch.getResults());
    if (branch.elseBlock() != nullptr) {
      Line("} else {");
      Body(*branch.elseBlock(), branch.getResults());
    }
    Line("}");
  }

  // The pointer and the stride, in its own elements, of a matrix in an array of words or of vectors.
  std::string Place(mlir::Value matrix, mlir::Value array, mlir::Value index, const llvm::APInt& stride) {
    const auto type = mlir::cast<mlir::MemRefType>(array.getType());
    const auto vector = mlir::dyn_cast<mlir::VectorType>(type.getElementType());
    const mlir::Type element = mlir::cast<ops::MMAMatrixType>(matrix.getType()).getElementType();
    const uint64_t words = stride.getZExtValue() * (vector ? vector.getNumElements() : 1);
    return Cat(type.hasStaticShape() ? "(threadgroup " : "(const device ", TypeName(element), "*)(", Name(array), " + ",
               Name(index), "), ", words * 32 / element.getIntOrFloatBitWidth());
  }

  void Write(ops::SubgroupMmaLoadMatrixOp load) {
    Declare(load);
    Line("simdgroup_load(", Name(load), ", ",
         Place(load, load.getSrcMemref(), load.getIndices()[0], load.getLeadDimension()),
         load.getTranspose() ? ", ulong2(0, 0), true);" : ");");
  }

  void Write(ops::SubgroupMmaStoreMatrixOp store) {
    Line("simdgroup_store(", Name(store.getSrc()), ", ",
         Place(store.getSrc(), store.getDstMemref(), store.getIndices()[0], store.getLeadDimension()), ");");
  }

  void Write(ops::SubgroupMmaComputeOp product) {
    Declare(product);
    Line("simdgroup_multiply_accumulate(", Name(product), ", ", Name(product.getOpA()), ", ", Name(product.getOpB()),
         ", ", Name(product.getOpC()), ");");
  }

  // Each of a SIMD-group's 32 threads has two of the 64 elements.
  void Write(ops::SubgroupMmaElementwiseOp op) {
    Declare(op);
    for (const char* element : {".thread_elements()[0]", ".thread_elements()[1]"}) {
      Line(Name(op), element, " = ", Name(op.getOperand(0)), element,
           op.getOpType() == ops::MMAElementwiseOp::ADDF ? " + " : " * ", Name(op.getOperand(1)), element, ";");
    }
  }

  llvm::DenseMap<mlir::Value, std::string> names_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<std::string> Print(mlir::Operation* kernel, const schema::ShaderT& shader, bool uses_names) {
  Printer printer;
  printer.uses_names = uses_names;
  printer.Kernel(mlir::cast<ops::GPUFuncOp>(mlir::SymbolTable::lookupSymbolIn(kernel, "main")), shader);
  if (printer.unknown.empty()) return std::move(printer.text);
  return absl::InternalError(
      Cat("the shader ", shader.name, " has ", printer.unknown, ", which has no source for Metal; please report it"));
}

}  // namespace gemcut::metal
