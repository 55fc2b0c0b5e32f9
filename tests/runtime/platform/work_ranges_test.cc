#include "runtime/platform/work_ranges.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace gemcut {
namespace {

using Items = std::vector<uint32_t>;

Items ItemsOf(WorkRanges::Claim claim) {
  Items items;
  for (uint32_t item = claim.first; item < claim.end; ++item) items.push_back(item);
  return items;
}

Items TakeHome(WorkRanges& ranges, int thread) {
  Items items;
  for (auto claim = ranges.TakeOwn(thread); !claim.empty(); claim = ranges.TakeOwn(thread)) {
    EXPECT_EQ(claim.size(), 1);
    items.push_back(claim.first);
  }
  return items;
}

TEST(WorkRanges, HomeRangesAreConsecutiveAndTheLongerComeLast) {
  WorkRanges ranges(3);
  ranges.Assign(8);
  EXPECT_EQ(TakeHome(ranges, 2), Items({5, 6, 7}));
  EXPECT_EQ(TakeHome(ranges, 0), Items({0, 1}));
  EXPECT_EQ(TakeHome(ranges, 1), Items({2, 3, 4}));
  EXPECT_TRUE(ranges.Steal().empty());
}

TEST(WorkRanges, FewItemsGoToTheFirstThreads) {
  WorkRanges ranges(4);
  ranges.Assign(2);
  EXPECT_EQ(TakeHome(ranges, 3), Items());
  EXPECT_EQ(TakeHome(ranges, 0), Items({0}));
  EXPECT_EQ(TakeHome(ranges, 1), Items({1}));
}

TEST(WorkRanges, AStealTakesTheBackOfTheFirstOfTheFullestRanges) {
  WorkRanges ranges(3);
  ranges.Assign(9);
  ranges.TakeOwn(0);
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({5}));
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({8}));
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({2}));
}

TEST(WorkRanges, StealsShrinkAsTheJobDoes) {
  WorkRanges ranges(2);
  ranges.Assign(32);
  TakeHome(ranges, 0);
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({28, 29, 30, 31}));
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({25, 26, 27}));
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({23, 24}));
  EXPECT_EQ(ItemsOf(ranges.Steal()), Items({22}));
}

TEST(WorkRanges, HeaviestFirstGivesOutItemsInOrder) {
  WorkRanges ranges(2);
  ranges.Assign(20, ItemOrder::kHeaviestFirst);
  EXPECT_EQ(TakeHome(ranges, 0), Items());
  for (uint32_t item = 0; item < 20; ++item) EXPECT_EQ(ItemsOf(ranges.Steal()), Items({item}));
  EXPECT_TRUE(ranges.Steal().empty());
}

TEST(WorkRanges, EachItemIsClaimedOnceWhicheverThreadsTakePart) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (const int threads : {1, 2, 3, 16, 64}) {
    WorkRanges ranges(threads);
    for (int items = 0; items < 1200; items += 1 + items / 40) {
      ranges.Assign(items);
      const int awake = 1 + items % threads;
      std::vector<int> claims(items);
      for (;;) {
        WorkRanges::Claim claim = ranges.TakeOwn(static_cast<int>(random() % awake));
        if (claim.empty()) claim = ranges.Steal();
        if (claim.empty()) break;
        for (const uint32_t item : ItemsOf(claim)) ++claims.at(item);
      }
      ASSERT_EQ(std::ranges::count(claims, 1), items) << threads << " threads";
    }
  }
}

}  // namespace
}  // namespace gemcut
