#include "backends/kernel/listing.h"

#include "ir/dialect/layer_names.h"
#include "ir/dialect/names.h"
#include "ir/dialect/values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AsmState.h"
#include "runtime/platform/status.h"

namespace gemcut::kernel {
namespace {

constexpr std::string_view kSumName = "sum", kAddressSuffix = ".at";

ir::DispatchOp FirstDispatchOf(mlir::func::FuncOp graph) {
  for (mlir::func::FuncOp entry : ir::EntryPoints(graph->getParentOfType<mlir::ModuleOp>())) {
    for (auto dispatch : entry.getOps<ir::DispatchOp>()) {
      if (dispatch.getKernel() == graph.getName()) return dispatch;
    }
  }
  return nullptr;
}

std::vector<std::string> ArgumentNames(mlir::func::FuncOp graph) {
  ir::DispatchOp dispatch = FirstDispatchOf(graph);
  std::vector<std::string> names;
  for (const mlir::BlockArgument argument : graph.getArguments()) {
    std::string name = dispatch ? NameInKernel(ir::Unreshaped(dispatch.getOperand(names.size()))) : "";
    if (mlir::isa<ir::CacheType>(argument.getType())) name = "cache";
    const bool is_usable = !name.empty() && !llvm::is_contained(names, name);
    names.push_back(is_usable ? name : Cat("input", names.size()));
  }
  return names;
}

bool Accumulates(mlir::Operation* op) {
  return mlir::isa_and_present<mlir::arith::AddFOp, mlir::arith::AddIOp, mlir::math::FmaOp, mlir::LLVM::CallIntrinsicOp,
                               mlir::gpu::SubgroupMmaComputeOp>(op);
}

// Whether a loop's carried value is one that each round adds to.
bool IsSum(mlir::Value yielded) {
  mlir::Operation* op = yielded.getDefiningOp();
  if (auto inner = mlir::dyn_cast_if_present<mlir::scf::ForOp>(op))
    return IsSum(inner.getYieldedValues()[mlir::cast<mlir::OpResult>(yielded).getResultNumber()]);
  return mlir::isa_and_present<mlir::LLVM::InlineAsmOp>(op) ? IsSum(op->getOperand(0)) : Accumulates(op);
}

// An address or a load is named after its array, a conversion after its input, and anything else after its op.
std::string DerivedName(mlir::Operation* op) {
  if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op)) return ir::NameOf(loop.getRegionIterArg(0).getLoc());
  const auto is_sum = [](mlir::Value operand) { return ir::NameOf(operand.getLoc()) == kSumName; };
  if (Accumulates(op) && llvm::any_of(op->getOperands(), is_sum)) return std::string(kSumName);
  const std::string source = op->getNumOperands() == 0 ? "" : ir::NameOf(op->getOperand(0).getLoc());
  llvm::StringRef stem = source;
  stem.consume_back(kAddressSuffix);
  const bool keeps_name = mlir::isa<mlir::CastOpInterface, mlir::LLVM::LoadOp, mlir::LLVM::BitcastOp,
                                    mlir::LLVM::InlineAsmOp, mlir::memref::LoadOp, mlir::gpu::SubgroupMmaLoadMatrixOp,
                                    mlir::vector::BroadcastOp, mlir::vector::ExtractOp, mlir::vector::ShuffleOp>(op);
  if (!stem.empty() && mlir::isa<mlir::LLVM::GEPOp>(op)) return Cat(stem.str(), kAddressSuffix);
  return !stem.empty() && keeps_name ? stem.str() : op->getName().stripDialect().str();
}

void NameValues(mlir::ModuleOp code) {
  const auto named = [&](std::string_view name) {
    return mlir::NameLoc::get(mlir::StringAttr::get(code.getContext(), name));
  };
  code->walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op)) {
      for (auto [carried, yielded] : llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()))
        carried.setLoc(named(IsSum(yielded) ? kSumName : "carried"));
    }
    if (op->getNumResults() == 0 || mlir::isa<mlir::NameLoc>(op->getLoc()) || mlir::isa<mlir::arith::ConstantOp>(op))
      return;
    op->setLoc(named(DerivedName(op)));
  });
}

}  // namespace

std::string NameInKernel(mlir::Value value) {
  const std::string name = absl::StrReplaceAll(ir::NameOf(value), {{".encoded", ""}, {".packed", ""}});
  return ir::LayerOfValue(name) ? name.substr(name.find('.') + 1) : name;
}

std::vector<std::string> BindingNames(mlir::func::FuncOp graph) {
  std::vector<std::string> names;
  for (const auto& [name, type] : llvm::zip(ArgumentNames(graph), graph.getArgumentTypes())) {
    names.push_back(name);
    if (mlir::isa<ir::CacheType>(type)) names.emplace_back("page_table");
  }
  for (const mlir::Value result : graph.front().getTerminator()->getOperands()) {
    if (mlir::isa<ir::CacheType>(result.getType())) continue;
    const std::string name = NameInKernel(result);
    names.push_back(name.empty() ? "result" : name);
  }
  return names;
}

std::string Header::Text() const {
  std::string ops;
  if (mlir::func::FuncOp function = graph) {
    llvm::raw_string_ostream stream(ops);
    mlir::AsmState state(function, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
    stream << "Ops, with the names that they have in the first layer that runs them:\n";
    for (mlir::Operation& op : function.front().without_terminator()) {
      op.print(stream << "  ", state);
      stream << "\n";
    }
    std::vector<std::pair<std::string, std::string>> arguments;
    for (const std::string& name : ArgumentNames(function))
      arguments.emplace_back(Cat("%arg", arguments.size()), "%" + name);
    absl::StrReplaceAll(arguments, &ops);
  }
  return Cat(ops, "Schedule: ", schedule);
}

std::string AsComment(std::string_view text, std::string_view indent) {
  return Cat(indent, "// ", absl::StrReplaceAll(std::string(text), {{"\n", Cat("\n", indent, "// ")}}), "\n");
}

void PrintCode(mlir::ModuleOp code, const Headers& headers, llvm::raw_ostream& out) {
  NameValues(code);
  std::string text;
  llvm::raw_string_ostream stream(text);
  code.print(stream, mlir::OpPrintingFlags().printNameLocAsPrefix().assumeVerified());
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(text).rtrim(), '\n')) {
    out << line << "\n";
    if (!line.starts_with("  func.func @") && !line.starts_with("  gpu.module @")) continue;
    const llvm::StringRef name = line.split('@').second.ltrim('"');
    const auto header = headers.find(name.substr(0, name.find_first_of("\"( ")));
    if (header != headers.end()) out << AsComment(header->second.Text(), "    ");
  }
}

}  // namespace gemcut::kernel
