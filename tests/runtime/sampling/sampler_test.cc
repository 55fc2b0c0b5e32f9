#include "runtime/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tests/support/testing.h"

namespace gemcut {
namespace {

using testing::HasSubstr;

// Out of order, so that an id cannot pass for a rank.
const std::vector<double> kChances = {0.1, 0.4, 0.2, 0.3};

std::vector<float> LogitsOf(const std::vector<double>& chances) {
  std::vector<float> logits(chances.size());
  std::ranges::transform(chances, logits.begin(), [](double chance) { return std::log(chance) + 3; });
  return logits;
}

int32_t Pick(const SamplingOptions& options, std::vector<float> logits, const std::vector<int32_t>& history = {},
             int64_t prompt_size = 0) {
  return Sampler(options).Sample({logits}, history, prompt_size);
}

// Each token must come up as often as its weight says, within four standard deviations, and never if that is 0.
void ExpectDraws(SamplingOptions options, const std::vector<double>& weights) {
  constexpr int kDraws = 20000;
  std::vector<int> counts(kChances.size());
  for (options.seed = 0; options.seed < kDraws; ++options.seed) ++counts[Pick(options, LogitsOf(kChances))];
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t id = 0; id < counts.size(); ++id) {
    const double chance = weights[id] / total;
    EXPECT_NEAR(counts[id], kDraws * chance, 4 * std::sqrt(kDraws * chance * (1 - chance))) << "token " << id;
  }
}

TEST(Sampler, DrawsFromTheSoftmax) { ExpectDraws({}, {1, 4, 2, 3}); }

TEST(Sampler, HalfTheTemperatureSquaresTheChances) { ExpectDraws({.temperature = 0.5}, {1, 16, 4, 9}); }

TEST(Sampler, TopKKeepsTheLikeliest) {
  ExpectDraws({.top_k = 2}, {0, 4, 0, 3});
  ExpectDraws({.top_k = 99}, {1, 4, 2, 3});
}

TEST(Sampler, TopPKeepsTheTokenThatCrossesIt) {
  ExpectDraws({.top_p = 0.69F}, {0, 4, 0, 3});
  ExpectDraws({.top_p = 0.71F}, {0, 4, 2, 3});
  ExpectDraws({.top_p = 0}, {0, 1, 0, 0});
}

TEST(Sampler, TopPCountsWhatTemperatureAndTopKLeft) {
  ExpectDraws({.top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});           // 7/9 reaches it, though 7/10 would not.
  ExpectDraws({.temperature = 0.5, .top_p = 0.8F}, {0, 16, 0, 9});  // 25/30 likewise.
}

TEST(Sampler, MinPIsRelativeToTheLikeliest) {
  ExpectDraws({.min_p = 0.3F}, {0, 4, 2, 3});
  ExpectDraws({.min_p = 1}, {0, 1, 0, 0});
}

TEST(Sampler, NeverDrawsASuppressedToken) {
  ExpectDraws({.suppressed_ids = {1, -5, 4000}}, {1, 0, 2, 3});
  EXPECT_EQ(Pick({.suppressed_ids = {0}, .temperature = 0}, {9, 1, 2}), 2);
}

TEST(Sampler, GreedyTakesTheLowestIdAmongEquals) { EXPECT_EQ(Pick({.temperature = 0}, {1, 5, 5, 2}), 1); }

TEST(Sampler, ATinyTemperatureIsGreedy) { ExpectDraws({.temperature = 1e-40F}, {0, 1, 0, 0}); }

TEST(Sampler, TheRepeatPenaltyLowersEitherSignOnce) {
  const SamplingOptions options = {.repeat_penalty = 2, .temperature = 0};
  EXPECT_EQ(Pick(options, {4, 2.1F}, {0}, 1), 1);
  EXPECT_EQ(Pick(options, {4, 1.9F}, {0, 0, 0}, 1), 0);
  EXPECT_EQ(Pick(options, {-1, -1.9F}, {0}, 1), 1);
}

TEST(Sampler, TheRepeatPenaltySeesOnlyItsWindow) {
  const auto pick = [](int64_t window) {
    return Pick({.repeat_penalty = 2, .repeat_window = window, .temperature = 0}, {4, 3, 0}, {0, 2, 2});
  };
  EXPECT_EQ(pick(2), 0);
  EXPECT_EQ(pick(3), 1);
  EXPECT_EQ(pick(-1), 1);
}

TEST(Sampler, PresenceAndFrequencyCountOnlyTheReply) {
  const SamplingOptions options = {.presence_penalty = 1, .frequency_penalty = 0.5, .temperature = 0};
  const std::vector<int32_t> history = {0, 1, 0, 0};  // Token 0 loses 1 + 2 * 0.5.
  EXPECT_EQ(Pick(options, {5, 3.1F}, history, 2), 1);
  EXPECT_EQ(Pick(options, {5, 2.9F}, history, 2), 0);
}

TEST(Sampler, FindsTheFewLikelyTokensOfALargeVocabulary) {
  std::vector<float> logits(262144);
  for (size_t id = 0; id < logits.size(); ++id) logits[id] = static_cast<float>(id % 1000) / 1000;
  logits[7] = logits[131072] = logits[262143] = 16;  // The rest hold 1.7% between them.
  for (SamplingOptions options : {SamplingOptions{.top_k = 3}, {.top_p = 0.95F}, {.min_p = 0.01F}}) {
    std::set<int32_t> drawn;
    for (; options.seed < 20; ++options.seed) drawn.insert(Pick(options, logits));
    EXPECT_THAT(drawn, testing::ElementsAre(7, 131072, 262143));
  }
}

TEST(Sampler, ADrawDependsOnlyOnTheSeedAndThePosition) {
  const std::vector<float> flat(1000);
  Sampler used({.seed = 5});
  std::set<int32_t> drawn;
  for (int position = 20; position > 0; --position) {
    const std::vector<int32_t> history(position);
    std::vector<float> logits = flat;
    const int32_t id = used.Sample({logits}, history, 0);
    EXPECT_EQ(id, Pick({.seed = 5}, flat, history));
    drawn.insert(id);
  }
  EXPECT_GT(drawn.size(), 15U);
}

TEST(Sampler, SeedZeroGivesThePublishedSplitMixSequence) {
  EXPECT_EQ(RandomFraction(0, 0), static_cast<double>(0xe220a8397b1dcdaf >> 11) * 0x1p-53);
  EXPECT_EQ(RandomFraction(0, 1), static_cast<double>(0x6e789e6aa1b965f4 >> 11) * 0x1p-53);
}

TEST(Sampler, RefusesValuesOutOfRange) {
  EXPECT_OK(CheckSampling({}));
  EXPECT_THAT(ErrorOf(CheckSampling({.temperature = -1})), HasSubstr("temperature is -1"));
  EXPECT_THAT(ErrorOf(CheckSampling({.temperature = NAN})), HasSubstr("temperature is nan"));
  EXPECT_THAT(ErrorOf(CheckSampling({.top_k = -2})), HasSubstr("top-k"));
  EXPECT_THAT(ErrorOf(CheckSampling({.top_p = 1.5})), HasSubstr("top-p"));
  EXPECT_THAT(ErrorOf(CheckSampling({.repeat_penalty = 0})), HasSubstr("repeat penalty"));
}

TEST(Sampler, ItsTopKGivesTheTokenThatAllTheLogitsGive) {
  std::vector<float> logits(1000);
  for (size_t id = 0; id < logits.size(); ++id) logits[id] = static_cast<float>(id * 617 % 1000) / 500;
  std::vector<int32_t> ranked(logits.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::sort(ranked, std::greater(), [&](int32_t id) { return logits[id]; });
  const std::vector<int32_t> history(ranked.begin() + 2, ranked.begin() + 12);  // The worst case: all are in the top-k.

  for (int turn = 0; turn < 400; ++turn) {
    SamplingOptions options;
    options.temperature = turn % 2;
    options.top_k = 5;
    options.seed = turn;
    const int penalty = turn / 2 % 4;  // With none, the list is no longer than the top k.
    if (penalty > 0) options.suppressed_ids = {ranked[0], ranked[1]};
    if (penalty == 1) options.repeat_penalty = 3;
    if (penalty == 2) options.presence_penalty = 2;
    if (penalty == 3) options.biases = {{ranked[3], -1.0F}, {ranked[900], -1.0F}};
    const int32_t top_k = Sampler(options).TopKNeeded(std::ssize(history), std::ssize(history));
    ASSERT_THAT(top_k, testing::AllOf(testing::Gt(0), testing::Le(17)));
    std::vector<int32_t> ids(ranked.begin(), ranked.begin() + top_k);
    std::ranges::sort(ids);
    std::vector<float> few(top_k);
    std::ranges::transform(ids, few.begin(), [&](int32_t id) { return logits[id]; });
    EXPECT_EQ(Sampler(options).Sample({few, ids}, history, 0), Pick(options, logits, history)) << turn;
  }
}

}  // namespace
}  // namespace gemcut
