// A workgroup that runs a kernel of the graph, and so knows which binding holds which of its values.
#pragma once

#include "backends/gpu/buffers.h"
#include "backends/gpu/workgroup.h"

namespace gemcut::gpu {

// What an emitter says of its shader. See schema::Launch.
struct Launch {
  int64_t rows_per_item = 1;
  int64_t items = 1;
  bool takes_ranges = false;
  int64_t items_per_unit = 0;
  int64_t work = 0;
  int64_t work_per_key = 0;
};

class Frame : public Workgroup {
 public:
  Frame(mlir::ModuleOp code, const std::string& name, const Abilities& abilities, mlir::func::FuncOp graph)
      : Workgroup(code, name, abilities), graph_(graph) {}

  mlir::Block& graph() { return graph_.front(); }
  mlir::ValueRange results() { return graph().getTerminator()->getOperands(); }

  Memory Argument(mlir::Value argument) { return Buffer(BindingOf(argument)); }
  Memory PageTable(mlir::Value cache) { return Buffer(BindingOf(cache) + 1); }
  Memory Result(unsigned index);

  // Whether anything reads that result after any dispatch of this kernel.
  bool IsReadLater(unsigned index);

  Val keys() const { return Constant(&LaunchConstants::keys); }

  // Whether this unit of the kernel's matrices is in the range that is bound.
  Val IsBound(Val unit) const;

  // The elements of one head, and of one row.
  Val Width(mlir::Value value) const { return ir::HasKeys(value.getType()) ? keys() : I32(Count(value)); }
  Val RowSize(mlir::Value value) const { return Width(value) * ir::HeadCount(value.getType()); }

  // Width(), for anything but scores.
  static int64_t Count(mlir::Value value);

 private:
  int BindingOf(mlir::Value argument);
  int BindingsBefore(unsigned argument);

  mlir::func::FuncOp graph_;
};

}  // namespace gemcut::gpu
