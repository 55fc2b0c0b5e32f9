// Rounding with error feedback: GPTQ (Frantar et al., 2022), in the form that needs no inverse (LDLQ).
//
// With H = L D L', a row's cost e H e' is the sum over j of D[j] * (e[j] + sum over k > j of e[k] L[k][j])^2. So the
// columns are rounded from the last to the first, each towards the value that makes up for the errors so far.
#pragma once

#include <optional>
#include <vector>

#include "ir/encodings/encoding.h"

namespace gemcut::quantize {

class ErrorFeedback {
 public:
  // `hessian` is of the inputs before their rotation by `scales`. Nothing if it is not positive definite.
  static std::optional<ErrorFeedback> Create(std::vector<float> hessian, std::span<const float> scales);

  // Both take whole rotated rows, and may be called from several threads at once.
  // Each block tries 16 scales through the feedback, and keeps the one that costs least.
  void Round(const Encoding& encoding, std::span<const float> rows, std::span<std::byte> stored) const;
  // Adds what Round will cost each row, in units of the encoding's RelativeError.
  void AddCosts(std::span<const float> rows, std::span<float> costs) const;

 private:
  ErrorFeedback() = default;

  int64_t width_ = 0;
  std::vector<float> lower_, pivots_;  // L and D.
};

// The encodings that Round takes, from the fewest bits to the most.
std::span<const Encoding* const> Ladder();

// The mean squared error with which one of them holds normally distributed weights of variance 1.
double RelativeError(const Encoding& encoding);

}  // namespace gemcut::quantize
