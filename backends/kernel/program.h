// Everything that an artifact stores for one target. Each backend adds the kernels of its own device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "llvm/ADT/StringMap.h"
#include "mlir/IR/Value.h"
#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

// A kernel is called for ceil(rows / rows_per_item) * items_per_block work items, or for max_items if that is fewer.
struct Grid {
  int64_t rows_per_item = 1;
  int64_t items_per_block = 1;
  int64_t max_items = 0;  // 0 for no limit.
  int64_t subitems = 1;   // What a CPU's runtime may cut each item into.
};

struct Program {
  struct Kernel {
    uint32_t number;
    Grid grid;
  };

  // Adds a kernel to the target, for the module's function of this name.
  schema::KernelT& AddKernel(llvm::StringRef name, Grid grid = {});

  schema::TargetT target;  // Complete except for the file offsets of the code and the weights.
  std::string image;
  std::string shader_code;
  llvm::StringMap<Kernel> kernels;
  // The values that target.weights describe, in order of first use. A null one is a GPU's codebooks.
  std::vector<mlir::Value> weights;
};

template <typename T>
T& Append(std::vector<std::unique_ptr<T>>& list) {
  return *list.emplace_back(std::make_unique<T>());
}

inline schema::BindingT& AddBinding(schema::DispatchT& dispatch, schema::Space space, uint32_t index, bool written) {
  schema::BindingT& binding = Append(dispatch.bindings);
  binding.space = space;
  binding.index = index;
  binding.written = written;
  return binding;
}

inline schema::KernelT& Program::AddKernel(llvm::StringRef name, Grid grid) {
  kernels[name] = {static_cast<uint32_t>(target.kernels.size()), grid};
  schema::KernelT& kernel = Append(target.kernels);
  kernel.name = name.str();
  return kernel;
}

}  // namespace gemcut
