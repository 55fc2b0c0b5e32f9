#include "tools/driver/run_passes.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/dialect/attributes.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/FileSystem.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "tools/driver/graph_text.h"

namespace gemcut {
namespace {

Decision DecisionOn(mlir::Operation* op, std::string_view pass, bool fused, const std::string& text) {
  const bool is_entry = mlir::isa<passes::FuncOp>(op);
  auto entry = is_entry ? mlir::cast<passes::FuncOp>(op) : op->getParentOfType<passes::FuncOp>();
  return {entry.getName().str(), std::string(pass), absl::StrJoin(ir::ResultNames(op), ", "), fused, text};
}

// Returns why the pass failed, or "" if it succeeded.
std::string RunOnePass(mlir::ModuleOp module, const passes::GraphPass& pass) {
  std::string fault;
  const mlir::ScopedDiagnosticHandler handler(module.getContext(), [&](mlir::Diagnostic& diagnostic) {
    const std::string place = ir::NameOf(diagnostic.getLocation());
    if (fault.empty()) fault = Cat(place, place.empty() ? "" : ": ", diagnostic.str());
  });
  bool succeeded = false;
  llvm::CrashRecoveryContext::Enable();
  const bool returned = llvm::CrashRecoveryContext().RunSafely([&] {
    mlir::PassManager manager(module.getContext());
    manager.addPass(pass.Create());
    succeeded = mlir::succeeded(manager.run(module));
  });
  llvm::CrashRecoveryContext::Disable();
  if (succeeded) return "";
  return !returned ? "it crashed" : fault.empty() ? "it gave no reason" : fault;
}

absl::StatusOr<std::string> KeepInTemporaryFile(const std::string& text) {
  llvm::SmallString<0> made;
  const std::error_code error = llvm::sys::fs::createTemporaryFile("gemcut-reproducer", "mlir", made);
  if (error) return FileError("create", "a temporary file", error.value());
  RETURN_IF_ERROR(WriteFile(made.str().str(), AsBytes(text)));
  return made.str().str();
}

absl::Status LeaveReproducer(mlir::ModuleOp before, std::string_view pass, const std::string& fault,
                             const PassOptions& options) {
  const std::string text = Cat("// RUN: gemcut-opt %s --gemcut-", pass, "\n", GraphText(before));
  ASSIGN_OR_RETURN(const std::string path,
                   options.keep_reproducer ? options.keep_reproducer(text) : KeepInTemporaryFile(text));
  return absl::InternalError(Cat("the pass ", pass, " failed (", fault, "); `gemcut-opt --gemcut-", pass, " '",
                                 absl::StrReplaceAll(path, {{"'", "'\\''"}}),
                                 "'` repeats that, so unless you edited the graph, please report it with that file"));
}

}  // namespace

absl::Status RunPasses(mlir::ModuleOp module, const PassOptions& options) {
  if (mlir::failed(mlir::verify(module))) return absl::InternalError("the model's graph is invalid; please report it");
  if (!module->hasAttr(ir::kStageAttr)) {
    module->setAttr(ir::kStageAttr, mlir::StringAttr::get(module.getContext(), kFrontendStage));
  }
  const auto reached = [&](std::string_view stage, std::string_view summary) {
    return options.after_stage ? options.after_stage(stage, summary) : absl::OkStatus();
  };
  std::string_view stage = module->getAttrOfType<mlir::StringAttr>(ir::kStageAttr).getValue();
  const auto done = std::ranges::find(options.pipeline, stage, &passes::GraphPass::name);
  const bool is_fresh = done == options.pipeline.end();
  RETURN_IF_ERROR(reached(stage, is_fresh ? "The model's primitives" : done->summary));

  auto& listener = module.getContext()->getOrLoadDialect<ir::GemcutDialect>()->on_decision;
  const absl::Cleanup forget = [&] { listener = nullptr; };
  if (options.on_decision) {
    listener = [&](mlir::Operation* op, bool fused, const std::string& text) {
      options.on_decision(DecisionOn(op, stage, fused, text));
    };
  }
  for (const passes::GraphPass& pass :
       std::span(is_fresh ? options.pipeline.begin() : done + 1, options.pipeline.end())) {
    RETURN_IF_ERROR(CheckInterrupt());
    if (std::exchange(stage, pass.name) == options.last_stage) break;
    if (pass.needs_gpu && !module->hasAttr(ir::kGpuAttr)) continue;
    const mlir::OwningOpRef<mlir::ModuleOp> before = module.clone();
    const std::string fault = RunOnePass(module, pass);
    if (!fault.empty()) return LeaveReproducer(*before, pass.name, fault, options);
    RETURN_IF_ERROR(reached(pass.name, pass.summary));
  }
  return absl::OkStatus();
}

mlir::OwningOpRef<mlir::ModuleOp> ReferenceGraph(mlir::ModuleOp primitives) {
  mlir::OwningOpRef<mlir::ModuleOp> graph = primitives.clone();
  for (const passes::FuncOp entry : ir::EntryPoints(*graph))
    GEMCUT_CHECK(passes::QuantizeActivations(entry).succeeded());
  return graph;
}

absl::Status CheckStageName(std::string_view stage) {
  std::vector<std::string> stages = {std::string(kFrontendStage)};
  for (const passes::GraphPass& pass : passes::Pipeline()) stages.emplace_back(pass.name);
  stages.emplace_back(kKernelsStage);
  if (llvm::is_contained(stages, stage)) return absl::OkStatus();
  return Invalid("there is no stage named ", stage, "; use ", absl::StrJoin(stages, ", "));
}

}  // namespace gemcut
