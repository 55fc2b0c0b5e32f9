// Prompts with spans of other content, such as images.
#include "tests/runtime/scheduler/trial.h"

namespace gemcut {
namespace {

PromptSpan Image(int64_t begin, int64_t end, uint8_t content) {
  return {begin, end, {content}, /*is_unsplittable=*/true};
}

TEST(Spans, ThePrefixCacheTellsApartContentBehindTheSameTokens) {
  for (const PrefixCaching caching : {PrefixCaching::kShared, PrefixCaching::kLatest}) {
    Trial trial({.windows = {0}, .caching = caching});
    const auto cached_with = [&](std::vector<PromptSpan> spans) {
      trial.extras.spans = std::move(spans);
      return trial.Answer(Letters(100, 1), 2).cached();
    };
    EXPECT_EQ(cached_with({Image(21, 50, 1)}), 0);
    EXPECT_EQ(cached_with({Image(21, 50, 1)}), 99);
    EXPECT_EQ(cached_with({Image(21, 50, 2)}), 21);
    EXPECT_EQ(cached_with({Image(21, 51, 2)}), 21);
    EXPECT_EQ(cached_with({Image(21, 51, 2), Image(64, 70, 3)}), 64);
    EXPECT_EQ(cached_with({}), 21);
  }
}

TEST(Spans, ASequenceNeverResumesInsideAnUnsplittableOne) {
  Trial trial;
  trial.extras.spans = {Image(30, 60, 1)};
  trial.Answer(Letters(60, 1), 2);
  EXPECT_EQ(trial.Answer(Letters(60, 1), 2).cached(), 30);
}

TEST(Spans, AnUnsplittableOneRunsInOneStepBesideAStream) {
  Trial trial({.most_rows = 40}, /*speculates=*/false, /*pace=*/0.03);
  trial.Ask(Letters(5, 1), 100);
  trial.Step();
  trial.extras.spans = {Image(10, 50, 1), Image(50, 75, 2), Image(100, 130, 3)};
  const Asked& with_images = trial.Answer(Letters(130, 2), 3);
  EXPECT_OK(*with_images.end);
  int whole = 0;
  for (const Batch& batch : trial.model.batches) {
    for (const PromptSpan& span : trial.extras.spans) {
      int64_t rows = 0;
      for (int64_t row = 0; row < batch.rows(); ++row) {
        rows += batch.sequences[row] == 1 && span.begin <= batch.positions[row] && batch.positions[row] < span.end;
      }
      EXPECT_THAT(rows, testing::AnyOf(0, span.end - span.begin));
      whole += rows != 0;
    }
  }
  EXPECT_EQ(whole, 3);
}

TEST(Spans, OneTooSlowForThePaceRunsInSlicesBetweenAStreamsSteps) {
  const auto longest_pause = [](bool has_slow_steps) {
    Trial trial({.longest_block = 200, .has_slow_steps = has_slow_steps}, /*speculates=*/false, /*pace=*/0.06);
    const Asked& stream = trial.Ask(Letters(5, 1), 100);
    trial.Step();
    trial.extras.spans = {Image(10, 210, 1)};
    EXPECT_OK(*trial.Answer(Letters(220, 2), 3).end);
    double longest = 0;
    for (size_t i = 1; i < stream.times.size(); ++i) longest = std::max(longest, stream.times[i] - stream.times[i - 1]);
    return longest;
  };
  EXPECT_GT(longest_pause(false), 0.2);
  EXPECT_LE(longest_pause(true), 0.06);
}

TEST(Spans, ThoseThatCannotRunAreRefused) {
  const auto error = [](std::vector<PromptSpan> spans) {
    Trial trial({.most_rows = 30});
    trial.extras.spans = std::move(spans);
    return ErrorOf(*trial.Answer(Letters(100, 1), 1).end);
  };
  EXPECT_THAT(error({Image(0, 41, 1)}), testing::HasSubstr("41 tokens that must run in one step, and a chunk has 40"));
  EXPECT_THAT(error({Image(0, 31, 1)}), testing::HasSubstr("needs too much memory"));
  EXPECT_THAT(error({Image(90, 101, 1)}), testing::HasSubstr("from token 90 to 101"));
  EXPECT_THAT(error({Image(5, 10, 1), Image(9, 12, 1)}), testing::HasSubstr("do not overlap"));
}

}  // namespace
}  // namespace gemcut
