#include "tools/quantize/maths/linear_algebra.h"

#define EIGEN_NO_DEBUG
#include <Eigen/Cholesky>

namespace gemcut::quantize {
namespace {

// Eigen stores by columns, so it sees every matrix transposed.
auto Transposed(Strided<const float> matrix, int64_t rows, int64_t columns) {
  return Eigen::MatrixXf::Map(matrix.data, columns, rows, Eigen::OuterStride<>(matrix.stride));
}

auto Transposed(Strided<float> matrix, int64_t rows, int64_t columns) {
  return Eigen::MatrixXf::Map(matrix.data, columns, rows, Eigen::OuterStride<>(matrix.stride));
}

}  // namespace

void AddProduct(int64_t rows, int64_t columns, int64_t depth, Strided<const float> a, Strided<const float> b,
                Strided<float> sums) {
  Transposed(sums, rows, columns).noalias() += Transposed(b, depth, columns) * Transposed(a, rows, depth);
}

void AddTransposedProduct(int64_t rows, int64_t columns, int64_t depth, Strided<const float> a, Strided<const float> b,
                          Strided<float> sums) {
  Transposed(sums, rows, columns).noalias() += Transposed(b, depth, columns) * Transposed(a, depth, rows).transpose();
}

bool Cholesky(int64_t size, float* matrix) {
  Eigen::Ref<Eigen::MatrixXf> in_place = Eigen::MatrixXf::Map(matrix, size, size);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>, Eigen::Upper>(in_place).info() == Eigen::Success;
}

}  // namespace gemcut::quantize
