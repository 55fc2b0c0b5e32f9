// The quantizer's dense linear algebra, by Eigen, for matrices that are stored by rows.
// It runs on the calling thread, and callers cut work into fixed tiles, so no result depends on the threads.
#pragma once

#include <cstdint>

#include "runtime/platform/cpu.h"

namespace gemcut::quantize {

// Whether this processor can run these functions. It is inline, as their own file is built with AVX2 and FMA.
inline bool HostRunsLinearAlgebra() {
  return HostArchitecture() != "x86_64" || (HostHasFeature("avx2") && HostHasFeature("fma"));
}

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
