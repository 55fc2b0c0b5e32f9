#include "tests/support/compiler/support.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "passes/passes.h"

namespace gemcut {

mlir::MLIRContext* TestContext() {
  static mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ir::GemcutDialect, mlir::func::FuncDialect>();
  return &context;
}

Module Parse(const std::string& text) {
  Module module = mlir::parseSourceString<mlir::ModuleOp>(text, TestContext());
  if (!module) throw std::runtime_error("the module does not parse:\n" + text);
  return module;
}

void RunPass(mlir::ModuleOp module, std::string_view name) {
  const auto pass = std::ranges::find(passes::Pipeline(), name, &passes::GraphPass::name);
  if (pass == passes::Pipeline().end()) throw std::runtime_error(Cat("no pass is named ", name));
  mlir::PassManager manager(module.getContext());
  manager.addPass(pass->Create());
  if (mlir::failed(manager.run(module))) throw std::runtime_error(Cat(name, " failed"));
}

std::string Print(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().enableDebugInfo());
  return text;
}

}  // namespace gemcut
