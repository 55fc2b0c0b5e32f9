#include "tools/bench/replay/replay.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace gemcut::bench {
namespace {

using Numbers = std::vector<double>;

constexpr PoolCosts kCosts = {.claim = 0.25, .steal = 2, .barrier = 100};

TEST(Replay, EqualItemsTakeWholeRounds) {
  const Numbers cores(16, 1);
  EXPECT_EQ(UtilizationOf(Numbers(64, 3), cores, {}).efficiency(), 1);
  EXPECT_EQ(UtilizationOf(Numbers(18, 3), cores, {}).efficiency(), 18.0 / 32);
  EXPECT_EQ(UtilizationOf(Numbers(4, 3), cores, {}).efficiency(), 0.25);
}

TEST(Replay, WhatTheCallerRunsAloneCostsThePoolNothing) {
  EXPECT_EQ(Replay({}, Numbers(8, 1), kCosts), 0);
  EXPECT_EQ(Replay(Numbers{5}, Numbers(8, 1), kCosts), 5);
  EXPECT_EQ(Replay(Numbers{5, 6}, Numbers{0.5}, kCosts), 22);
}

TEST(Replay, EachClaimStealAndBarrierIsCharged) {
  EXPECT_EQ(Replay(Numbers(6, 1), Numbers(2, 1), kCosts), 3 * 1.25 + 100);
  // Thread 1 runs its own two items, and then steals the second.
  EXPECT_EQ(Replay(Numbers{5, 4, 1, 1}, Numbers(2, 1), kCosts), 2 * 1.25 + 2 + 4 + 100);
}

TEST(Replay, FastCoresStealFromSlowOnes) {
  const Utilization mixed = UtilizationOf(Numbers(12, 1), Numbers{1, 1, 0.5, 0.5}, {});
  EXPECT_EQ(mixed.elapsed, 4);
  EXPECT_EQ(mixed.efficiency(), 1);
}

TEST(Replay, ASlowCoreKeepsTheItemThatItHasStarted) {
  const Utilization mixed = UtilizationOf(Numbers(2, 1), Numbers{1, 0.25}, {});
  EXPECT_EQ(mixed.elapsed, 4);
  EXPECT_EQ(mixed.lost(), 3);
}

TEST(Replay, HeavyItemsInOneHomeRangeAreStolenEarly) {
  Numbers items(16, 1);
  std::fill_n(items.begin(), 4, 10);
  EXPECT_EQ(Replay(items, Numbers(4, 1), {}), 4 + 10);
}

TEST(Replay, HeaviestFirstLeavesTheLightItemsToEvenOutTheFinish) {
  const Numbers items = {8, 7, 6, 5, 4, 3, 2, 1}, cores(4, 1);
  EXPECT_EQ(Replay(items, cores, {}), 6 + 5);
  EXPECT_EQ(Replay(items, cores, {}, ItemOrder::kHeaviestFirst), 9);
  EXPECT_EQ(Replay(items, cores, kCosts, ItemOrder::kHeaviestFirst), 9 + 2 * 2 + 100);
}

TEST(Replay, DispatchesAddUpByTheirTime) {
  Utilization step = UtilizationOf(Numbers(4, 3), Numbers(4, 1), {});
  step += UtilizationOf(Numbers{1}, Numbers(4, 1), {});
  EXPECT_EQ(step.elapsed, 4);
  EXPECT_EQ(step.efficiency(), 13.0 / 16);
}

}  // namespace
}  // namespace gemcut::bench
