// The loops over whole tensors that a trace needs, in a folder that is optimised.
#pragma once

#include "backends/reference/maths/matrix.h"

namespace gemcut::values {

// As reference::Linear, but summed in f32 by vector code, which is many times quicker. On x86 it needs AVX2 and FMA.
// With `normalizes`, each of the matrix's rows counts as if its length were 1.
reference::Tensor QuickLinear(const reference::Tensor& x, const reference::Matrix& matrix, ThreadPool& pool,
                              bool normalizes = false);

struct Ranked {
  int32_t index;
  float value;
};

// The highest finite ones, the highest first.
std::vector<Ranked> Highest(std::span<const float> values, size_t count);

// The same, with softmax's probabilities as their values. Empty if those are not finite.
std::vector<Ranked> Likeliest(std::span<const float> logits, size_t count);

// The element of the largest magnitude, or the first NaN.
Ranked Largest(std::span<const float> values);

// Little-endian 16-bit integers, in which 65,535 stands for 1.
std::string AsFractions(std::span<const float> shares);

}  // namespace gemcut::values
