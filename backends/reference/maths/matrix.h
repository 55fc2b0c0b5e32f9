// Weight matrices, which are decoded a few rows at a time, as no large model fits in memory as f32.
#pragma once

#include "backends/reference/maths/maths.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut::reference {

// A stack's rows lie expert after expert.
struct Matrix {
  int64_t rows, columns;
  std::function<Tensor(int64_t first, int64_t count)> read;  // May be called from several threads at once.
};

Tensor Decoded(const Encoding& encoding, int64_t rows, int64_t columns, std::span<const std::byte> stored);
Matrix RoundToEncoding(const Matrix& matrix, const Encoding& encoding);
Matrix Transpose(const Matrix& matrix);
Matrix Slice(const Matrix& matrix, int64_t first, int64_t rows);

// The result has a head for each of a row's ids.
Tensor Gather(const Matrix& table, const Indices& ids, int64_t heads);

Tensor Linear(const Tensor& x, const Matrix& matrix, ThreadPool& pool);
Tensor Linear(const Tensor& x, const Matrix& stack, int64_t outputs, const Indices& choices, int64_t chosen,
              ThreadPool& pool);

}  // namespace gemcut::reference
