#include "runtime/kv/kv_pages.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace gemcut {
namespace {

constexpr int64_t kPageTokens = 4;
constexpr int64_t kPages = 250;
constexpr int64_t kContext = kPageTokens * kPages;

// Appends tokens one at a time, as decoding does.
void Grow(KvPages& pages, int64_t sequence, int64_t length, int64_t mark = 0) {
  for (int64_t position = 0; position < length; ++position) {
    pages.Allocate(sequence, position);
    pages.Trim(sequence, position + 1, std::min(mark, position + 1));
    ASSERT_TRUE(pages.CanResumeAt(sequence, position + 1));
  }
}

TEST(KvPages, ASlidingLayerUsesOnlyThePagesOfItsWindow) {
  KvPages pages(/*window=*/8, kPageTokens, 1, kPages);
  Grow(pages, 0, kContext);
  EXPECT_EQ(pages.high_water(), 3);  // Eight tokens straddle three pages.
  EXPECT_FALSE(pages.CanResumeAt(0, kContext / 2));
}

TEST(KvPages, AMarkHoldsOneWindowMore) {
  KvPages pages(/*window=*/8, kPageTokens, 1, kPages);
  Grow(pages, 0, kContext, /*mark=*/103);
  EXPECT_EQ(pages.high_water(), 6);
  EXPECT_TRUE(pages.CanResumeAt(0, 103));
  EXPECT_TRUE(pages.CanResumeAt(0, 102));
  EXPECT_FALSE(pages.CanResumeAt(0, 105));
}

TEST(KvPages, AGlobalLayerKeepsEveryPageAndReusesThemAfterACut) {
  KvPages pages(/*window=*/0, kPageTokens, 1, kPages);
  Grow(pages, 0, 400);
  EXPECT_TRUE(pages.CanResumeAt(0, 17));
  pages.Trim(0, 0, 0);
  EXPECT_FALSE(pages.CanResumeAt(0, 17));
  Grow(pages, 0, 400);
  EXPECT_EQ(pages.high_water(), 100);
}

TEST(KvPages, SequencesShareNoPage) {
  KvPages pages(/*window=*/8, kPageTokens, 2, kPages);
  Grow(pages, 0, 50);
  Grow(pages, 1, 70);
  EXPECT_TRUE(pages.CanResumeAt(0, 50));
  for (int32_t page = 0; page < pages.high_water(); ++page) {
    EXPECT_LE(std::ranges::count(pages.table(), page), 1);
  }
}

}  // namespace
}  // namespace gemcut
