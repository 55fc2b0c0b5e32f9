// Holds the sampler and logprobs to their definitions, computed plainly in double precision.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/sampling/logprobs.h"
#include "runtime/sampling/nucleus.h"
#include "runtime/sampling/sampler.h"
#include "runtime/sampling/softmax.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

// Bell-shaped logits within 2 * `spread` of 0.
std::vector<float> RandomLogits(int32_t size, double spread) {
  std::vector<float> logits(size);
  for (int32_t id = 0; id < size; ++id) {
    logits[id] = static_cast<float>(2 * spread * (RandomFraction(size, id) - RandomFraction(size + 1, id)));
  }
  return logits;
}

// Equal, flat, peaked, tied and masked rows, of sizes on both sides of a block's.
std::vector<std::vector<float>> VariedRows() {
  std::vector<std::vector<float>> rows;
  for (const int32_t size : {1, 2, 63, 64, 65, 1003}) {
    for (const double spread : {0.0, 0.01, 2.0, 30.0}) rows.push_back(RandomLogits(size, spread));
    for (float& logit : rows.emplace_back(RandomLogits(size, 2))) logit = std::round(logit);
    std::vector<float>& masked = rows.emplace_back(RandomLogits(size, 2));
    for (int32_t id = 0; id < size; ++id) masked[id] = id % 150 == size / 3 % 150 ? masked[id] : -INFINITY;
  }
  return rows;
}

std::vector<int32_t> RankedIds(std::span<const float> logits) {
  std::vector<int32_t> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, {}, [&](int32_t id) { return std::pair(-logits[id], id); });
  return ids;
}

// The tokens that may be drawn, in the order in which they divide [0, 1), and where each one's interval ends.
struct Intervals {
  std::vector<int32_t> ids;
  std::vector<double> ends;
};

Intervals ExactIntervals(std::span<const float> logits, const SamplingOptions& options) {
  std::vector<int32_t> ids = RankedIds(logits);
  const double top = logits[ids[0]];
  const auto weight = [&](int32_t id) { return std::exp((logits[id] - top) / options.temperature); };
  const auto total = [&] {
    return std::accumulate(ids.begin(), ids.end(), 0.0, [&](double sum, int32_t id) { return sum + weight(id); });
  };
  if (options.top_k > 0 && options.top_k < std::ssize(ids)) {
    ids.resize(options.top_k);
  } else if (options.top_p == 1) {
    std::ranges::sort(ids);
  }
  if (options.top_p < 1) {
    size_t kept = 1;
    for (double missing = options.top_p * total() - 1; missing > 0; ++kept) missing -= weight(ids[kept]);
    ids.resize(kept);
    std::ranges::reverse(ids);
  }
  std::erase_if(ids, [&](int32_t id) { return weight(id) == 0 || weight(id) < options.min_p; });
  Intervals intervals = {.ids = ids};
  const double sum = total();
  double end = 0;
  for (const int32_t id : ids) intervals.ends.push_back(end += weight(id) / sum);
  return intervals;
}

// Each random number must lie in the interval of the token that it draws, to a float's precision.
void ExpectExactDraws(std::vector<float> logits, SamplingOptions options, uint64_t draws) {
  constexpr double kRounding = 0x1p-23;
  const auto [ids, ends] = ExactIntervals(logits, options);
  for (options.seed = 0; options.seed < draws; ++options.seed) {
    const int64_t place = std::ranges::find(ids, Sampler(options).Sample({logits}, {}, 0)) - ids.begin();
    ASSERT_LT(place, std::ssize(ids)) << logits.size() << " logits";
    const double fraction = RandomFraction(options.seed, 0);
    ASSERT_GE(fraction, (place == 0 ? 0 : ends[place - 1]) - kRounding) << logits.size() << " logits";
    ASSERT_LE(fraction, ends[place] + kRounding) << logits.size() << " logits";
  }
}

class SamplerOracle : public testing::TestWithParam<SamplingOptions> {};

TEST_P(SamplerOracle, EachSeedDrawsTheTokenOfExactArithmetic) {
  for (const std::vector<float>& logits : VariedRows()) ExpectExactDraws(logits, GetParam(), 20);
}

INSTANTIATE_TEST_SUITE_P(Settings, SamplerOracle,
                         testing::Values(SamplingOptions{}, SamplingOptions{.temperature = 0.3F},
                                         SamplingOptions{.top_p = 0.95F}, SamplingOptions{.top_p = 0},
                                         SamplingOptions{.temperature = 2, .min_p = 0.05F},
                                         SamplingOptions{.top_p = 0.9F, .min_p = 0.2F}, SamplingOptions{.top_k = 100},
                                         SamplingOptions{.temperature = 0.7F, .top_k = 40, .top_p = 0.9F}),
                         [](const auto& info) { return std::to_string(info.index); });

TEST(Sampler, DrawsExactlyFromALargeVocabulary) {
  const std::vector<float> logits = RandomLogits(65537, 6);
  ExpectExactDraws(logits, {}, 8);
  ExpectExactDraws(logits, {.top_p = 0.95F}, 8);
}

TEST(Softmax, EachWeightIsExactToAFloatsPrecision) {
  std::vector<float> logits(100000);
  for (size_t id = 0; id < logits.size(); ++id) logits[id] = static_cast<float>(id) * -31e-5F;
  std::vector<TokenCandidate> weights;
  Softmax(logits).Collect(0, weights);
  ASSERT_EQ(weights.size(), logits.size());
  EXPECT_EQ(weights[0].score, 1);
  for (const auto [id, weight] : weights) ASSERT_NEAR(weight / std::exp(double{logits[id]}), 1, 0x1p-23) << id;
}

TEST(Softmax, TheExtremeFractionsDrawNoMaskedToken) {
  std::vector<float> logits(300, -INFINITY);
  logits[70] = 0;
  logits[130] = -1;
  EXPECT_EQ(Softmax(logits).Draw(0), 70);
  EXPECT_EQ(Softmax(logits).Draw(1 - 0x1p-53), 130);
}

TEST(Softmax, AnInfiniteLogitTakesAllTheWeight) {
  const std::vector<float> logits = {3, INFINITY, -INFINITY, 1e38F};
  EXPECT_EQ(Softmax(logits).total_weight(), 1);
  EXPECT_EQ(Softmax(logits).Draw(0.5), 1);
}

TEST(Nucleus, TheExtremeFractionsDrawItsEnds) {
  const std::vector<TokenCandidate> candidates = {{0, 0.25F}, {1, 1}, {2, 0.5F}, {3, 0.5F}};
  EXPECT_EQ(DrawFromNucleus(candidates, 1.5, 0), 2);
  EXPECT_EQ(DrawFromNucleus(candidates, 1.5, 1 - 0x1p-53), 1);
  EXPECT_EQ(DrawFromNucleus(candidates, 99, 0), 0);
}

TEST(Logprobs, AreThoseOfExactArithmetic) {
  std::vector<std::vector<float>> rows = VariedRows();
  std::erase_if(rows, [](const auto& logits) { return std::isinf(std::ranges::min(logits)); });
  rows.push_back(RandomLogits(65537, 6));
  for (const std::vector<float>& logits : rows) {
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    const auto expect = [&](ScoredToken token, int32_t id) {
      const double exact = logits[id] - std::log(total);
      EXPECT_EQ(token.id, id);
      EXPECT_NEAR(token.logprob, exact, 0x1p-23 * std::max(1.0, -exact));
    };
    const std::vector<int32_t> ranked = RankedIds(logits);
    for (const int alternatives : {0, 20}) {
      const Logprobs logprobs = LogprobsOf(logits, ranked.back(), alternatives);
      expect(logprobs.chosen, ranked.back());
      ASSERT_EQ(logprobs.likeliest.size(), std::min<size_t>(alternatives, logits.size()));
      for (size_t rank = 0; rank < logprobs.likeliest.size(); ++rank) expect(logprobs.likeliest[rank], ranked[rank]);
    }
  }
}

}  // namespace
}  // namespace gemcut
