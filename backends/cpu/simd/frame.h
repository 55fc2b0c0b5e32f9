// The context of one kernel's code: its bindings, the step's sizes, its work item and its scratch memory.
#pragma once

#include "backends/cpu/simd/buffers.h"
#include "backends/cpu/simd/instructions.h"
#include "backends/kernel/program.h"

namespace gemcut::cpu {

class Frame {
 public:
  // `arguments` are those of a KernelFunction.
  Frame(const Target& target, mlir::func::FuncOp graph, mlir::ValueRange arguments);

  const Target& target() const { return target_; }
  const Schedule& schedule() const { return target_.schedule; }
  mlir::Block& graph() const { return *graph_; }

  Val item() const { return item_; }
  // If the runtime has cut each item into `subitems`, which is otherwise 1, this call computes only one of them.
  Val subitem() const { return subitem_; }
  Val subitems() const { return subitems_; }
  Val rows() const { return rows_; }  // The count of all rows or of the wanted ones, as the kernel's results have.
  Val keys() const { return keys_; }

  // The address of an argument of the graph function, and that of one of its rows.
  Val Argument(mlir::Value argument) const;
  Val ArgumentRow(mlir::Value argument, Val row) const {
    return Argument(argument) + row * RowStride(argument.getType());
  }
  Val ResultRow(unsigned index, Val row) const;
  Val RowStride(mlir::Type type) const;

  // The page of `cache` that holds a sequence's keys from `first_key`, a multiple of kPageTokens.
  Val Page(mlir::Value cache, Val sequence, Val first_key) const;

  // Reserves scratch memory for the rest of the kernel.
  Val Allocate(std::string_view name, int64_t bytes);
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  const Target& target_;
  mlir::Block* graph_;
  Val item_, subitem_, subitems_, scratch_, rows_, keys_, pages_per_sequence_;
  Vals arguments_, page_tables_, results_;
  int64_t scratch_bytes_ = 0;
};

// Reductions over a row always take 16 elements at a time, whatever the target, which fixes the order of their sums.
inline constexpr int kRowLanes = 16;

// These load and store elements of an f32 array.
inline Val LoadAt(Val address, Val index, int lanes) { return Load(kernel::F32(lanes), address + index * 4); }
inline void StoreAt(Val address, Val index, Val values) { Store(address + index * 4, values); }

// Loads an i32 as an i64.
Val LoadIndex(Val address);

// Calls body(first, lanes) over `count` elements: in a loop for whole vectors, then once for the rest.
void ForEachVector(int64_t count, int lanes, llvm::function_ref<void(Val first, int lanes)> body);

}  // namespace gemcut::cpu
