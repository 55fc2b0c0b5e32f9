// How a stage of the compiler offers its text to --dump-ir.
#pragma once

#include <functional>
#include <string_view>

#include "llvm/Support/raw_ostream.h"
#include "runtime/platform/status.h"

namespace gemcut {

// Calls `print` only if dumps are wanted. `name` is a file name, such as "kernels.ll".
using Dump = std::function<absl::Status(std::string_view name, llvm::function_ref<void(llvm::raw_ostream&)> print)>;

inline absl::Status NoDump(std::string_view /*name*/, llvm::function_ref<void(llvm::raw_ostream&)> /*print*/) {
  return absl::OkStatus();
}

}  // namespace gemcut
