#include "frontend/checkpoint/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/checkpoint/limits.h"

// Each step rounds to f32, as in transformers: far positions multiply any difference.

namespace gemcut {
namespace {

// GGUF cannot mark a pair as unrotated, so its converter divides the frequency by 1e30.
constexpr float kUnrotatedDivisor = 1e29f;

float BlendedByTurns(const RopeSpec& rope, float frequency) {
  const RopeSpec::Band& band = *rope.band;
  const float wavelength = 2 * std::numbers::pi_v<float> / frequency;
  const float turns = static_cast<float>(band.original_context) / wavelength;
  const float kept =
      std::clamp((turns - static_cast<float>(band.low)) / static_cast<float>(band.high - band.low), 0.0f, 1.0f);
  return (1 - kept) * frequency / static_cast<float>(rope.factor) + kept * frequency;
}

float BlendedByIndex(const RopeSpec& rope, float period, int64_t index, int64_t head_dim) {
  const RopeSpec::Band& band = *rope.band;
  const auto index_of = [&](double turns) {
    return head_dim * std::log(band.original_context / (2 * std::numbers::pi * turns)) / (2 * std::log(rope.base));
  };
  const bool truncate = band.ramp == RopeSpec::Band::kByIntegerIndex;
  const double first = std::max(truncate ? std::floor(index_of(band.high)) : index_of(band.high), 0.0);
  const double last = std::min(truncate ? std::ceil(index_of(band.low)) : index_of(band.low), head_dim - 1.0);
  const auto length = static_cast<float>(first == last ? 0.001 : last - first);
  const float kept = 1 - std::clamp((static_cast<float>(index) - static_cast<float>(first)) / length, 0.0f, 1.0f);
  return 1 / (static_cast<float>(rope.factor) * period) * (1 - kept) + 1 / period * kept;
}

float ScaledFrequency(const RopeSpec& rope, int64_t index, int64_t head_dim) {
  const float exponent = static_cast<float>(2 * index) / static_cast<float>(head_dim);
  // The power is taken in double, so that its rounding does not depend on the C library.
  const auto period = static_cast<float>(std::pow(static_cast<float>(rope.base), double{exponent}));
  if (!rope.band) return 1 / period / static_cast<float>(rope.factor);
  if (rope.band->ramp == RopeSpec::Band::kByTurns) return BlendedByTurns(rope, 1 / period);
  return BlendedByIndex(rope, period, index, head_dim);
}

}  // namespace

std::vector<float> RopeSpec::Frequencies(int64_t head_dim) const {
  std::vector<float> frequencies(head_dim / 2);
  const auto rotated = static_cast<int64_t>(proportion * head_dim / 2);
  for (int64_t i = 0; i < rotated; ++i) {
    const float divisor = divisors.empty() ? 1 : divisors[i];
    if (divisor < kUnrotatedDivisor) frequencies[i] = ScaledFrequency(*this, i, head_dim) / divisor;
  }
  return frequencies;
}

int64_t RopeSpec::StretchedContext() const {
  if (!band || band->ramp == Band::kByTurns) return 0;
  return static_cast<int64_t>(std::min<double>(band->original_context * factor, kMaxContext));
}

double YarnAmplitude(double factor, double mscale) { return factor <= 1 ? 1 : 1 + 0.1 * mscale * std::log(factor); }

}  // namespace gemcut
