// Makes generated code readable in dumps: it names the values, and says what each kernel implements.
#pragma once

#include "ir/dialect/dialect.h"
#include "llvm/ADT/StringMap.h"

namespace gemcut::kernel {

// A kernel serves many layers, so this is the graph's name for the value without its layer.
std::string NameInKernel(mlir::Value value);

// In the order of a dispatch's bindings: the arguments, with a page table after each cache, and then the other results.
std::vector<std::string> BindingNames(mlir::func::FuncOp graph);

struct Header {
  mlir::func::FuncOp graph;  // Null if the code implements no part of the graph.
  std::string schedule;

  std::string Text() const;
};
using Headers = llvm::StringMap<Header>;  // By the name of the function or the gpu.module.

std::string AsComment(std::string_view text, std::string_view indent);

// Also names, in `code` itself, the values that their emitters did not.
void PrintCode(mlir::ModuleOp code, const Headers& headers, llvm::raw_ostream& out);

}  // namespace gemcut::kernel
