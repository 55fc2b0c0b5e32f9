#include "tools/quantize/maths/distortion.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

namespace gemcut::quantize {
namespace {

using Row = std::span<const float>;

double Dot(Row a, Row b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

double KlDivergence(Row p, Row q) {
  const float p_max = std::ranges::max(p), q_max = std::ranges::max(q);
  double p_sum = 0, q_sum = 0, weighted = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    const float a = p[i] - p_max, b = q[i] - q_max;
    const double weight = std::exp(a);
    p_sum += weight;
    q_sum += std::exp(b);
    if (weight != 0) weighted += weight * (a - b);
  }
  return weighted / p_sum + std::log(q_sum / p_sum);
}

// Adds or subtracts amount(i) at random.
template <typename Amount>
void AddSigned(std::span<float> row, std::mt19937_64& random, Amount amount) {
  uint64_t signs = 0;
  for (size_t i = 0; i < row.size(); ++i, signs >>= 1) {
    if (i % 64 == 0) signs = random();
    row[i] += amount(i) * (static_cast<float>(signs & 1) * 2 - 1);
  }
}

}  // namespace

double Distortion(Outputs kind, Row exact, Row moved, int64_t width, ThreadPool& pool) {
  std::vector<double> rows(exact.size() / width);
  pool.Run(std::ssize(rows), [&](int64_t row, int /*thread*/) {
    const Row a = exact.subspan(row * width, width), b = moved.subspan(row * width, width);
    rows[row] = kind == Outputs::kLogits ? KlDivergence(a, b) : 1 - Dot(a, b) / std::sqrt(Dot(a, a) * Dot(b, b));
  });
  return std::accumulate(rows.begin(), rows.end(), 0.0);
}

void AddNoise(std::span<float> rows, Row variances, double share, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto factor = static_cast<float>(share);
  for (size_t first = 0; first < rows.size(); first += variances.size()) {
    AddSigned(rows.subspan(first, variances.size()), random,
              [&](size_t i) { return std::sqrt(factor * variances[i]); });
  }
}

void AddRelativeNoise(std::span<float> rows, int64_t width, double share, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (int64_t first = 0; first < std::ssize(rows); first += width) {
    const std::span row = rows.subspan(first, width);
    const auto amount = static_cast<float>(std::sqrt(share * Dot(row, row) / static_cast<double>(width)));
    AddSigned(row, random, [&](size_t /*i*/) { return amount; });
  }
}

}  // namespace gemcut::quantize
