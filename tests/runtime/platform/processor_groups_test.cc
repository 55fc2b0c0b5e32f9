#include "runtime/platform/processor_groups.h"

#include "tests/support/testing.h"

namespace gemcut {
namespace {

// Cores of `threads` logical processors each, from processor `first` of a group on.
void AddCores(std::vector<GroupedCore>& cores, int count, int threads, int group, int first = 0, int speed = 0) {
  for (int i = 0; i < count; ++i)
    cores.push_back({group, ((uint64_t{1} << threads) - 1) << (first + i * threads), speed});
}

TEST(ProcessorGroups, OnlyPerformanceCoresCountUnlessTheProcessIsKeptFromThem) {
  std::vector<GroupedCore> cores;  // A Core i9-13900K.
  AddCores(cores, 8, 2, 0, 0, /*speed=*/1);
  AddCores(cores, 16, 1, 0, 16);
  EXPECT_EQ(GroupsOfUsableCores(cores, 0, 0xFFFF'FFFF).size(), 8);
  EXPECT_EQ(GroupsOfUsableCores(cores, 0, 0b10111).size(), 3);
  EXPECT_EQ(GroupsOfUsableCores(cores, 0, 0xFFFF'0000).size(), 16);
}

TEST(ProcessorGroups, ThreadsFillTheirOwnGroupAndThenTheOthers) {
  std::vector<GroupedCore> cores;  // A Threadripper 3990X.
  AddCores(cores, 32, 2, 0);
  AddCores(cores, 32, 2, 1);
  std::vector<int> expected(32, 1);
  expected.resize(64, 0);
  EXPECT_EQ(GroupsOfUsableCores(cores, 1, ~uint64_t{0}), expected);
  EXPECT_EQ(GroupsOfUsableCores(cores, 1, 0), expected);
  EXPECT_THAT(GroupsOfUsableCores(cores, 1, 0xF), testing::ElementsAre(1, 1));
}

}  // namespace
}  // namespace gemcut
