#include "backends/reference/maths/matrix.h"

#include <map>

#include "backends/reference/maths/loops.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::reference {
namespace {

constexpr int64_t kRowsAtOnce = 16;

// Independent partial sums hide the latency of each addition.
double Dot(const double* a, const double* b, int64_t size) {
  constexpr int64_t kSums = 16;
  std::array<double, kSums> sums = {};
  const int64_t unrolled = size / kSums * kSums;
  for (int64_t k = 0; k < unrolled; k += kSums) {
#pragma unroll
    for (int64_t i = 0; i < kSums; ++i) sums[i] += a[k + i] * b[k + i];
  }
  return Sum(0, kSums, [&](int64_t i) { return sums[i]; }) +
         Sum(unrolled, size, [&](int64_t k) { return a[k] * b[k]; });
}

struct Product {
  const double* input;
  float* outputs;
};

void Multiply(const Matrix& matrix, const std::vector<Product>& products, ThreadPool& pool) {
  if (products.empty()) return;
  pool.Run(CeilDiv(matrix.rows, kRowsAtOnce), [&](int64_t item, int /*thread*/) {
    const int64_t first = item * kRowsAtOnce;
    const Tensor rows = matrix.read(first, std::min(kRowsAtOnce, matrix.rows - first));
    std::vector<double> row(rows.width);
    for (int64_t n = 0; n < rows.rows; ++n) {
      std::copy_n(&rows.values[n * rows.width], rows.width, row.begin());
      for (const auto& [input, outputs] : products) outputs[first + n] = Dot(input, row.data(), rows.width);
    }
  });
}

}  // namespace

Tensor Decoded(const Encoding& encoding, int64_t rows, int64_t columns, std::span<const std::byte> stored) {
  Tensor matrix(rows, 1, columns);
  Decode(encoding, stored, matrix.values);
  return matrix;
}

Matrix RoundToEncoding(const Matrix& matrix, const Encoding& encoding) {
  return {matrix.rows, matrix.columns, [matrix, &encoding](int64_t first, int64_t count) {
            std::vector<std::byte> stored(count * encoding.RowBytes(matrix.columns));
            Encode(encoding, matrix.read(first, count).values, stored);
            return Decoded(encoding, count, matrix.columns, stored);
          }};
}

Matrix Transpose(const Matrix& matrix) {
  const auto source = std::make_shared<const Tensor>(matrix.read(0, matrix.rows));
  return {matrix.columns, matrix.rows, [source](int64_t first, int64_t count) {
            return Generate(count, 1, source->rows,
                            [&](int64_t row, int64_t, int64_t i) { return source->at(i, 0, first + row); });
          }};
}

Matrix Slice(const Matrix& matrix, int64_t first, int64_t rows) {
  return {rows, matrix.columns,
          [matrix, first](int64_t row, int64_t count) { return matrix.read(first + row, count); }};
}

Tensor Gather(const Matrix& table, const Indices& ids, int64_t heads) {
  Tensor result(std::ssize(ids) / heads, heads, table.columns);
  auto next = result.values.begin();
  for (const int32_t id : ids) next = std::ranges::copy(table.read(id, 1).values, next).out;
  return result;
}

Tensor Linear(const Tensor& x, const Matrix& matrix, ThreadPool& pool) {
  return Linear(x, matrix, matrix.rows, Indices(x.rows), 1, pool);
}

Tensor Linear(const Tensor& x, const Matrix& stack, int64_t outputs, const Indices& choices, int64_t chosen,
              ThreadPool& pool) {
  const std::vector<double> inputs(x.values.begin(), x.values.end());
  Tensor result(x.rows, chosen, outputs);
  std::map<int32_t, std::vector<Product>> by_expert;
  for (int64_t i = 0; i < x.rows * chosen; ++i) {
    by_expert[choices[i]].push_back({&inputs[(x.heads == 1 ? i / chosen : i) * x.width], &result.values[i * outputs]});
  }
  for (const auto& [expert, products] : by_expert) Multiply(Slice(stack, expert * outputs, outputs), products, pool);
  return result;
}

}  // namespace gemcut::reference
