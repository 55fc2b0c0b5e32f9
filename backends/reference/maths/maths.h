// What each op computes, in the plainest form: scalar loops, sums in double, and one rounding to f32 for each result.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ir/encodings/encoding.h"
#include "runtime/platform/status.h"

namespace gemcut::reference {

using Indices = std::vector<int32_t>;

// [rows, heads, width]. A flat tensor has one head, and a weight vector has one row too.
struct Tensor {
  Tensor(int64_t rows, int64_t heads, int64_t width)
      : rows(rows), heads(heads), width(width), values(rows * heads * width) {}

  float& at(int64_t row, int64_t head, int64_t i) { return values[(row * heads + head) * width + i]; }
  float at(int64_t row, int64_t head, int64_t i) const { return values[(row * heads + head) * width + i]; }

  int64_t rows, heads, width;
  std::vector<float> values;
};

// A tensor of this shape, of the elements of `x` from `first` on.
Tensor Reshape(const Tensor& x, int64_t first, int64_t rows, int64_t heads, int64_t width);
Tensor TakeRows(const Tensor& x, const Indices& rows);
Tensor JoinRows(const Tensor& x, const Indices& rows, int64_t heads);

double Silu(double x);
double GeluTanh(double x);
double GeluErf(double x);
double RoundDiv(double x, double step);
Tensor Map(const Tensor& x, const std::function<double(double)>& f);

// Each axis of `b` that has one element is broadcast over that of `a`.
Tensor Combine(const Tensor& a, const Tensor& b, const std::function<double(double, double)>& f);

Tensor Mean(const Tensor& x);
Tensor TakeHead(const Tensor& x, int64_t head);
Tensor SumHeads(const Tensor& x);
Tensor Hadamard(const Tensor& x);
Tensor Permute(const Tensor& x, const Tensor& order);
Tensor RmsNorm(const Tensor& x, double epsilon);
Tensor RmsNorm(const Tensor& x, const Tensor& gain, double epsilon);
Tensor LayerNorm(const Tensor& x, const Tensor& gain, const Tensor& bias, double epsilon);

// Rounds `x` to q8, and returns the dequantized values.
Tensor Quantize(const Tensor& x, int64_t block_size);

// `choices` is [rows][chosen], and `shares` has their routing weights.
struct Routing {
  Indices choices;
  Tensor shares;
};
Routing Route(const Tensor& scores, int64_t chosen);

Tensor ByPosition(const Indices& positions, const Tensor& values, int64_t period);
Indices LastPositions(const Indices& positions, const Indices& sequences, int64_t window);
Tensor Pool(const Tensor& x, const Indices& positions, const Indices& wanted, bool first_only);

Tensor RopeAngles(const Indices& positions, const Tensor& frequencies);
Tensor Rope(const Tensor& x, const Tensor& angles, bool adjacent);

}  // namespace gemcut::reference
