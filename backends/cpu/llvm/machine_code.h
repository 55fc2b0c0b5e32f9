// Compiles kernel MLIR to an ELF image that imports nothing.
#pragma once

#include <map>
#include <string>

#include "backends/cpu/simd/target.h"
#include "backends/kernel/dump.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::cpu {

struct Image {
  std::string elf;
  std::map<std::string, uint64_t> addresses;  // The address of each function, by name.
};

// Lowers `kernels`, in place, and gives an object file.
absl::StatusOr<std::string> CompileObject(mlir::ModuleOp kernels, const Target& target, const Dump& dump);

absl::StatusOr<Image> Link(std::string_view object);

}  // namespace gemcut::cpu
