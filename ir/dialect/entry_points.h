// An entry point is a public function. Its attributes declare its kind, and name its arguments and results:
//
//   func.func @decode(%tokens: tensor<?xi32>, ..., %cache0: !gemcut.cache<1x256xf16>)
//       -> (tensor<...>, !gemcut.cache<1x256xf16>)
//       attributes {gemcut.kind = "decode", gemcut.inputs = ["tokens", ...], gemcut.outputs = ["logits"],
//                   gemcut.caches = ["cache0"]}
//
// It takes its inputs and then its caches, and returns its outputs and then the same caches. Entry points that name the
// same cache share it.
#pragma once

#include <string>
#include <vector>

#include "ir/dialect/dialect.h"
#include "runtime/artifact/entry_points.h"

namespace gemcut::ir {

struct Declaration {
  EntryKind kind = EntryKind::Custom;
  std::vector<std::string> inputs, outputs, caches;
};

// The public functions. The private ones are kernels.
std::vector<mlir::func::FuncOp> EntryPoints(mlir::ModuleOp module);

void Declare(mlir::func::FuncOp entry, const Declaration& declaration);

// Passes also run on functions that declare nothing, which are Custom and have no names. Only backends need more.
bool IsDeclared(mlir::func::FuncOp entry);
Declaration DeclarationOf(mlir::func::FuncOp entry);
EntryKind KindOf(mlir::func::FuncOp entry);
mlir::LogicalResult VerifyDeclaration(mlir::Operation* op);

// Null if the entry point has no input of that name.
mlir::Value FindInput(mlir::func::FuncOp entry, std::string_view name);

// The arguments that are caches.
llvm::ArrayRef<mlir::BlockArgument> CachesOf(mlir::func::FuncOp entry);

// The inputs as the manifest describes them.
std::vector<schema::InputT> DescribeInputs(mlir::func::FuncOp entry);

// Numbers a module's caches in the order in which its entry points first name them.
class CacheNumbers {
 public:
  explicit CacheNumbers(mlir::ModuleOp module);

  // For each cache, the arguments through which entry points take it.
  const std::vector<llvm::SmallVector<mlir::BlockArgument>>& arguments() const { return arguments_; }
  uint32_t Of(mlir::Value argument) const { return numbers_.at(argument); }

 private:
  std::vector<llvm::SmallVector<mlir::BlockArgument>> arguments_;
  llvm::DenseMap<mlir::Value, uint32_t> numbers_;
};

}  // namespace gemcut::ir
