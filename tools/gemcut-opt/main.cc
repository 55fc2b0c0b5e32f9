// gemcut-opt: reads the dialect's text, runs the passes that its flags name, and prints the result.
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "passes/passes.h"

int main(int argc, char** argv) {
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream& out) { out << "gemcut-opt " GEMCUT_VERSION "\n"; });
  mlir::DialectRegistry registry;
  registry.insert<gemcut::ir::GemcutDialect, mlir::func::FuncDialect>();
  gemcut::passes::RegisterPasses();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Runs gemcut's passes on a module\n", registry));
}
