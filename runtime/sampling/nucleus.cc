#include "runtime/sampling/nucleus.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace gemcut {
namespace {

// Positive floats are ordered as their bits are. Bucket 0 has the weight 1, and each halving spans 32 more.
size_t BucketOf(const TokenCandidate& candidate) {
  return (std::bit_cast<uint32_t>(1.0F) - std::bit_cast<uint32_t>(candidate.score)) >> 18;
}

// The total weight in each bucket, up to the last that has any.
std::vector<double> Histogram(std::span<const TokenCandidate> candidates) {
  std::vector<double> histogram;
  for (const TokenCandidate& candidate : candidates) {
    const size_t bucket = BucketOf(candidate);
    if (bucket >= histogram.size()) histogram.resize(bucket + 1);
    histogram[bucket] += candidate.score;
  }
  return histogram;
}

struct Quantile {
  int32_t id;
  double cumulative;  // The weight of this candidate and all likelier ones.
};

// The first candidate, from the likeliest down, at which the cumulative weight reaches `target`, or else the last.
// The histogram gives its bucket, which is then bisected.
Quantile FindQuantile(std::span<const TokenCandidate> candidates, std::span<const double> histogram, double target) {
  size_t bucket = 0;
  double cumulative = 0;
  while (bucket + 1 < histogram.size() && (histogram[bucket] == 0 || cumulative + histogram[bucket] < target)) {
    cumulative += histogram[bucket++];
  }
  std::vector<TokenCandidate> members;
  for (const TokenCandidate& candidate : candidates) {
    if (BucketOf(candidate) == bucket) members.push_back(candidate);
  }
  std::span<TokenCandidate> rest = members;
  while (rest.size() > 1) {
    const std::span<TokenCandidate> likelier = rest.first(rest.size() / 2);
    std::ranges::nth_element(rest, rest.begin() + std::ssize(likelier), kLikelier);
    // A bucket's weights are so close that a double sums them exactly, in whatever order the library leaves them.
    double weight = 0;
    for (const TokenCandidate& candidate : likelier) weight += candidate.score;
    if (cumulative + weight >= target) {
      rest = likelier;
    } else {
      cumulative += weight;
      rest = rest.subspan(likelier.size());
    }
  }
  return {rest.front().id, cumulative + rest.front().score};
}

}  // namespace

int32_t DrawFromNucleus(std::span<const TokenCandidate> candidates, double weight, double fraction) {
  const std::vector<double> histogram = Histogram(candidates);
  const double total = FindQuantile(candidates, histogram, weight).cumulative;
  // Rounding must not carry the target past the nucleus, so it stays below the total.
  return FindQuantile(candidates, histogram, std::min(1 - fraction, 1 - 0x1p-48) * total).id;
}

}  // namespace gemcut
