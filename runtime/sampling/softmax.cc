#include "runtime/sampling/softmax.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gemcut {
namespace {

// A million tokens of this weight hold under 2^-25 of the total, which is below a float's precision.
constexpr float kNegligibleWeight = 0x1p-45F;

// e^x for x <= 0, to about one unit in the last place, as 2^n e^r with |r| <= ln(2) / 2. It has no branch or table, so
// loops of it vectorise.
float Exp(float x) {
  constexpr float kLeast = -64;  // Far below any weight that counts, and far above the subnormals, which are slow.
  constexpr float kRounder = 0x1.8p23F;  // Adding this leaves the nearest integer in the low bits.
  constexpr float kLog2E = 0x1.715476p0F;
  constexpr float kLn2High = 0x1.62e4p-1F, kLn2Low = 0x1.7f7d1cp-20F;  // n * kLn2High is exact.
  x = x > kLeast ? x : kLeast;
  const float rounded = x * kLog2E + kRounder;
  const float n = rounded - kRounder;
  const float r = x - n * kLn2High - n * kLn2Low;
  // The Taylor series to r^7, by Estrin's scheme, which has a shorter chain of dependencies than Horner's.
  const float r2 = r * r;
  const float high = (1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720 + r * (1.0F / 5040));
  const float series = 1 + (r + r2 * ((1.0F / 2 + r * (1.0F / 6)) + r2 * high));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(series) + (std::bit_cast<uint32_t>(rounded) << 23));
}

double Sum(std::span<const float, kLogitBlock> weights) {
  using Doubles = double __attribute__((vector_size(16)));
  Doubles sums[4] = {};
  for (size_t i = 0; i < weights.size();) {
    for (Doubles& sum : sums) {
      sum += Doubles{weights[i], weights[i + 1]};
      i += 2;
    }
  }
  const Doubles sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return sum[0] + sum[1];
}

}  // namespace

Softmax::Softmax(std::span<const float> logits, float temperature, float min_weight)
    : logits_(logits),
      temperature_(temperature),
      min_weight_(std::max(min_weight, kNegligibleWeight)),
      max_logit_(-INFINITY),
      blocks_((logits.size() + kLogitBlock - 1) / kLogitBlock) {
  for (size_t block = 0; block < blocks_.size(); ++block) {
    blocks_[block].max_logit = MaxLogit(LogitsOf(block));
    max_logit_ = std::max(max_logit_, blocks_[block].max_logit);
  }
  for (size_t block = 0; block < blocks_.size(); ++block) {
    if (!MayReach(blocks_[block], min_weight_)) continue;
    blocks_[block].weight = Sum(WeightsOf(block));
    total_weight_ += blocks_[block].weight;
  }
}

int32_t Softmax::Draw(double fraction) const {
  const double target = fraction * total_weight_;
  size_t block = 0;
  double cumulative = 0;
  while (block + 1 < blocks_.size() && cumulative + blocks_[block].weight <= target) {
    cumulative += blocks_[block++].weight;
  }
  const auto first = static_cast<int32_t>(block * kLogitBlock);
  const Weights weights = WeightsOf(block);
  for (int32_t i = 0; i < kLogitBlock; ++i) {
    cumulative += weights[i];
    if (cumulative > target) return first + i;
  }
  // The block was summed in another order, which may round higher.
  return first + static_cast<int32_t>(std::ranges::max_element(weights) - weights.begin());
}

void Softmax::Collect(float min_weight, std::vector<TokenCandidate>& candidates) const {
  min_weight = std::max(min_weight, min_weight_);
  candidates.clear();
  for (size_t block = 0; block < blocks_.size(); ++block) {
    if (blocks_[block].weight < min_weight || !MayReach(blocks_[block], min_weight)) continue;
    const Weights weights = WeightsOf(block);
    std::array<TokenCandidate, kLogitBlock> kept;
    size_t count = 0;
    for (int32_t i = 0; i < kLogitBlock; ++i) {
      kept[count] = {static_cast<int32_t>(block * kLogitBlock) + i, weights[i]};
      count += weights[i] >= min_weight ? 1 : 0;  // A branch here would often be mispredicted.
    }
    candidates.insert(candidates.end(), kept.begin(), kept.begin() + count);
  }
}

std::span<const float> Softmax::LogitsOf(size_t block) const {
  const std::span<const float> rest = logits_.subspan(block * kLogitBlock);
  return rest.first(std::min<size_t>(rest.size(), kLogitBlock));
}

// The last block is padded with zeros.
Softmax::Weights Softmax::WeightsOf(size_t block) const {
  const std::span<const float> logits = LogitsOf(block);
  Weights weights;
  for (size_t i = 0; i < logits.size(); ++i) weights[i] = Exponent(logits[i]);
  std::fill(weights.begin() + logits.size(), weights.end(), -INFINITY);
  // One Exp is a long chain of dependent operations, so several vectors go through it together.
#pragma clang loop interleave_count(4)
  for (float& weight : weights) {
    const float power = Exp(weight);
    weight = power >= min_weight_ ? power : 0;
  }
  return weights;
}

// The likeliest token gets a weight of 1, even if its logit is infinite.
float Softmax::Exponent(float logit) const { return (logit == max_logit_ ? 0 : logit - max_logit_) / temperature_; }

// The margin allows for rounding, by which Exp is not quite monotonic.
bool Softmax::MayReach(const Block& block, float weight) const {
  return Exp(Exponent(block.max_logit)) >= 0.999F * weight;
}

}  // namespace gemcut
