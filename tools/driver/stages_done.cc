#include "tools/driver/stages_done.h"

#include "ir/dialect/attributes.h"
#include "mlir/Support/DebugStringHelper.h"
#include "passes/passes.h"
#include "runtime/platform/status.h"
#include "tools/driver/run_passes.h"

namespace gemcut {

std::string StageOf(mlir::ModuleOp module) {
  const auto stage = module->getAttrOfType<mlir::StringAttr>(ir::kStageAttr);
  return stage ? stage.str() : "";
}

bool HasRun(mlir::ModuleOp module, std::string_view pass) {
  const auto place = [](std::string_view name) {
    const auto all = passes::Pipeline();
    return name == kFrontendStage ? -1 : std::ranges::find(all, name, &passes::GraphPass::name) - all.begin();
  };
  return place(StageOf(module)) >= place(pass);
}

bool IsFusionSettled(mlir::ModuleOp module, std::string_view fusion) {
  return llvm::any_of(passes::Pipeline(), [&](const passes::GraphPass& pass) {
    return !fusion.empty() && pass.fusion == fusion && HasRun(module, pass.name);
  });
}

std::string SettledChoices(mlir::ModuleOp module) {
  std::string text;
  const auto add = [&](mlir::Operation* op, std::string_view attribute) {
    if (const mlir::Attribute value = op->getAttr(attribute)) text += Cat(attribute, mlir::debugString(value));
  };
  add(module, ir::kProfileAttr);
  if (HasRun(module, "quantize-weights")) add(module, ir::kQuantizeAttr);
  if (HasRun(module, "place-ops")) add(module, ir::kGpuAttr);
  for (const mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    if (HasRun(module, "quantize-activations")) add(entry, ir::kActivationsAttr);
    for (const passes::GraphPass& pass : passes::Pipeline()) {
      if (IsFusionSettled(module, pass.fusion)) text += passes::Allows(entry, pass.fusion) ? "+" : "-";
    }
  }
  return text;
}

}  // namespace gemcut
