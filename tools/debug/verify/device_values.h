// Moves values between the reference's plain form and the layouts of a device's kernels.
#pragma once

#include "backends/reference/evaluate.h"
#include "runtime/executor/executor.h"

namespace gemcut::verify {

struct DeviceBuffer {
  std::byte* bytes;
  mlir::Type type;
  int64_t rows;
  int64_t keys;  // The keys in each head, if the buffer holds attention scores.
  bool on_gpu;
  bool has_pair_sums;  // As in cpu::Q8Block.

  // The executor's buffer for a binding of this type, in the step that has these sizes.
  static DeviceBuffer Of(Executor& executor, const schema::Binding& binding, mlir::Type type, const StepSizes& sizes,
                         bool on_gpu);

  // Scores are padded to `keys` with `filling`.
  void Write(const reference::Datum& datum, float filling) const;

  // Indices are returned as floats, as RowsOf returns them.
  reference::Tensor Read() const;

  // Fills it with NaNs, so that any element that a kernel leaves unwritten stands out.
  void Spoil() const;
  bool IsSpoiled() const;
};

// Puts the keys and values of positions from `first` to before `end` into `cache`.
absl::Status ReadCache(Executor& executor, uint32_t number, mlir::Type type, int64_t first, int64_t end,
                       reference::Cache& cache);

}  // namespace gemcut::verify
