// A workgroup that runs a kernel of the graph, and so knows which binding holds which of its values.
#pragma once

#include "backends/gpu/simt/buffers.h"
#include "backends/gpu/simt/workgroup.h"

namespace gemcut::gpu {

// How to launch a shader, as its emitter reports it. See schema::Launch.
struct Launch {
  int64_t rows_per_item = 1;
  int64_t items = 1;
  bool takes_ranges = false;
  int64_t items_per_unit = 0;
  int64_t work = 0;
  int64_t work_per_key = 0;
};

// In the work of a memory-bound shader, each element counts as this many multiply-adds.
inline constexpr int64_t kWorkPerElement = 256;

// The buffers that pass values from one launch of a variant to the next.
enum class Scratch {
  kOperands,          // Rows or queries, converted into operands for cooperative matrices.
  kPartialSums,       // The partial sums of each split.
  kPartialSoftmaxes,  // The maximum and the denominator of each split of attention.
};

struct ScratchSize {
  int64_t rows_per_block = 1, words_per_block = 0;
};

// Whether a kernel's dispatches bind the weight of formats/codebooks.h, after their results.
bool BindsCodebooks(mlir::func::FuncOp graph);

class Frame : public Workgroup {
 public:
  Frame(mlir::ModuleOp code, const std::string& name, const Capabilities& capabilities, mlir::func::FuncOp graph);

  mlir::Block& graph() { return graph_.front(); }
  mlir::ValueRange results() { return graph().getTerminator()->getOperands(); }

  Memory Argument(mlir::Value argument) { return Buffer(BindingOf(argument)); }
  Memory PageTable(mlir::Value cache) { return Buffer(BindingOf(cache) + 1); }
  Memory Result(unsigned index);
  Memory Codebooks() { return Buffer(BindingsBeforeResult(results().size())); }

  Memory ScratchBuffer(Scratch buffer, ScratchSize size);
  const std::vector<ScratchSize>& scratch() const { return scratch_; }

  // The number of workgroups that share each sum, as in split-K. They have consecutive items.
  Val splits() const { return Constant(&LaunchConstants::splits); }

  // Whether anything reads that result after any dispatch of this kernel.
  bool IsReadLater(unsigned index);

  Val keys() const { return Constant(&LaunchConstants::keys); }

  // Whether this unit of the kernel's matrices is in the range that is bound.
  Val IsBound(Val unit) const;

  // The number of elements in one head, and in one row.
  Val Width(mlir::Value value) const { return ir::HasKeys(value.getType()) ? keys() : I32(Count(value)); }
  Val RowSize(mlir::Value value) const { return Width(value) * ir::HeadCount(value.getType()); }

  // Width() as a constant, for anything but attention scores.
  static int64_t Count(mlir::Value value);

 private:
  int BindingOf(mlir::Value argument);
  int BindingsBefore(unsigned argument);
  int BindingsBeforeResult(unsigned index);

  mlir::func::FuncOp graph_;
  std::vector<ScratchSize> scratch_;
};

}  // namespace gemcut::gpu
