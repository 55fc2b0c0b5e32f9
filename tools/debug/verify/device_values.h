// Moves values between the reference's plain form and the layouts of a device's kernels.
#pragma once

#include "backends/reference/evaluate.h"
#include "runtime/executor/executor.h"

namespace gemcut::verify {

struct DeviceBuffer {
  std::byte* bytes;
  mlir::Type type;
  int64_t rows;
  int64_t keys;  // In each head, if it has scores.
  bool on_gpu;

  // Scores are filled up to `keys` with `filling`.
  void Write(const reference::Datum& datum, float filling) const;

  // Indices come as numbers, as from RowsOf.
  reference::Tensor Read() const;

  // Fills it with NaNs, so that what a kernel leaves unwritten is seen.
  void Spoil() const;
  bool IsSpoiled() const;
};

// Puts the keys and values of positions from `first` to before `end` into `cache`.
absl::Status ReadCache(Executor& executor, uint32_t number, mlir::Type type, int64_t first, int64_t end,
                       reference::Cache& cache);

}  // namespace gemcut::verify
