// The quantizer's dense linear algebra, by Eigen, for matrices that are stored by rows. On x86 it needs AVX2 and FMA.
// It runs on the calling thread, and callers cut work into fixed tiles, so no result depends on the threads.
#pragma once

#include <cstdint>

namespace gemcut::quantize {

// Part of a matrix.
template <typename Float>
struct Strided {
  Float* data;
  int64_t stride;
};

// sums[rows][columns] += a[rows][depth] * b[depth][columns]
void AddProduct(int64_t rows, int64_t columns, int64_t depth, Strided<const float> a, Strided<const float> b,
                Strided<float> sums);

// The same, with `a` stored as [depth][rows].
void AddTransposedProduct(int64_t rows, int64_t columns, int64_t depth, Strided<const float> a, Strided<const float> b,
                          Strided<float> sums);

// Replaces the lower triangle of a symmetric matrix with its Cholesky factor. False unless it is positive definite.
bool Cholesky(int64_t size, float* matrix);

}  // namespace gemcut::quantize
