#include "absl/strings/str_join.h"
#include "backends/cpu/llvm/machine_code.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"

namespace gemcut::cpu {
namespace {

// The emitters have tiled and ordered the work already. A full -O2 would reassociate the integer sums, which puts every
// product of a tile in flight at once and spills them, and would turn loops into calls of memset.
constexpr std::string_view kCleanUp =
    "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

std::unique_ptr<llvm::Module> LowerToLlvm(mlir::ModuleOp kernels, llvm::LLVMContext& context) {
  mlir::PassManager manager(kernels.getContext());
  manager.addPass(mlir::createSCFToControlFlowPass());
  manager.addPass(mlir::createConvertVectorToLLVMPass());
  manager.addPass(mlir::createConvertMathToLLVMPass());
  manager.addPass(mlir::createArithToLLVMConversionPass());
  manager.addPass(mlir::createUBToLLVMConversionPass());
  manager.addPass(mlir::createConvertFuncToLLVMPass());
  manager.addPass(mlir::createConvertControlFlowToLLVMPass());
  manager.addPass(mlir::createReconcileUnrealizedCastsPass());
  if (mlir::failed(manager.run(kernels))) return nullptr;
  mlir::registerBuiltinDialectTranslation(*kernels.getContext());
  mlir::registerLLVMDialectTranslation(*kernels.getContext());
  return mlir::translateModuleToLLVMIR(kernels, context, "kernels");
}

std::unique_ptr<llvm::TargetMachine> CreateMachine(const Target& target) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  const llvm::Triple triple(target.architecture + "-unknown-none-elf");
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) Bug(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::vector<std::string> wanted = target.features;
  if (triple.isAArch64()) wanted.emplace_back("reserve-x18");  // macOS may overwrite it at any time.
  const std::string features = wanted.empty() ? "" : "+" + absl::StrJoin(wanted, ",+");
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, triple.isX86() ? "x86-64" : "generic", features, options, llvm::Reloc::PIC_));
}

void CleanUp(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kCleanUp));
  passes.run(module, modules);
}

std::string Generate(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  GEMCUT_CHECK(!machine.addPassesToEmitFile(passes, stream, nullptr, type));
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

absl::StatusOr<std::string> CompileObject(mlir::ModuleOp kernels, const Target& target, const Dump& dump) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = LowerToLlvm(kernels, context);
  if (module == nullptr) return absl::InternalError("the kernels could not be lowered to LLVM; please report it");
  const std::unique_ptr<llvm::TargetMachine> machine = CreateMachine(target);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : *module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr(llvm::Attribute::NoUnwind);
    function.addFnAttr("no-builtins");
    if (machine->getTargetTriple().isX86()) {
      function.addFnAttr("tune-cpu", "generic");
      // Windows may overwrite what is below the stack pointer, and commits a stack a page at a time.
      function.addFnAttr(llvm::Attribute::NoRedZone);
      function.addFnAttr("probe-stack", "inline-asm");
    } else {
      function.addFnAttr("tune-cpu", "neoverse-n1");    // LLVM's generic Arm core is an in-order one.
      function.addFnAttr("frame-pointer", "reserved");  // Apple requires that x29 is always a frame's address.
    }
  }
  CleanUp(*module, *machine);

  RETURN_IF_ERROR(dump("kernels.ll", [&](llvm::raw_ostream& out) { module->print(out, nullptr); }));
  RETURN_IF_ERROR(dump("kernels.s", [&](llvm::raw_ostream& out) {
    out << Generate(*llvm::CloneModule(*module), *machine, llvm::CodeGenFileType::AssemblyFile);
  }));
  return Generate(*module, *machine, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace gemcut::cpu
