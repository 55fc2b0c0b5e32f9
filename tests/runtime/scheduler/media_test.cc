// Prompts with media, whose towers run beside the steps.
#include "runtime/platform/interrupt.h"
#include "tests/runtime/scheduler/trial.h"

namespace gemcut {
namespace {

constexpr int32_t kPad = 3, kPlaceholder = kVocabulary + 7;

// A picture is a line of pixels of one colour, and has a soft token for each.
int32_t SoftValue(uint8_t colour, int64_t index) { return 1000 * colour + static_cast<int32_t>(index); }

class ScriptedTowers : public Towers {
 public:
  static constexpr uint8_t kFails = 13, kThrows = 14, kFallsShort = 15;

  absl::StatusOr<SoftTokens> Encode(const Medium& medium) override {
    ++started;
    while (is_held && CheckInterrupt().ok()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++ended;
    RETURN_IF_ERROR(CheckInterrupt());
    const uint8_t colour = Must(medium.Pixels()).rgb.front();
    if (colour == kFails) return absl::UnavailableError("the tower fell");
    if (colour == kThrows) throw std::bad_alloc();
    SoftTokens soft = {.width = 1, .pad_id = kPad};
    for (int64_t i = colour == kFallsShort ? 1 : 0; i < medium.size().width; ++i)
      soft.values.push_back(static_cast<float>(SoftValue(colour, i)));
    return soft;
  }

  std::atomic<bool> is_held = false;
  std::atomic<int> started = 0, ended = 0;

 private:
};

struct Picture {
  int64_t begin;
  uint8_t colour;
  bool is_bidirectional = false;
  int64_t runs = 1, run_tokens = 50;  // A token of text stands between runs.
};

class Media : public testing::Test {
 protected:
  Trial& Start(HashShape shape = {}, bool speculates = false) {
    shape.towers = &towers_;
    shape.longest_block = 50;
    shape.has_slow_steps = true;
    return trial_.emplace(shape, speculates, /*pace=*/0.04);
  }

  Asked& Ask(Ids prompt, const std::vector<Picture>& pictures, int64_t max_tokens = 5) {
    Ids embedded = prompt;
    TokenPrompt& extras = trial_->extras;
    for (const auto& [begin, colour, is_bidirectional, runs, run_tokens] : pictures) {
      const std::vector<uint8_t> rgb(runs * run_tokens * 3, colour);
      for (int64_t run = 0; run < runs; ++run) {
        const int64_t first = begin + run * (run_tokens + 1), end = first + run_tokens;
        extras.spans.push_back({first, end, {colour, static_cast<uint8_t>(run)}, is_bidirectional});
        for (int64_t at = first; at < end; ++at) {
          prompt[at] = kPlaceholder;
          const int32_t value = SoftValue(colour, run * run_tokens + at - first);
          embedded[at] = HashModel::Embedded(kPad, value, is_bidirectional ? end - 1 - at : 0);
        }
      }
      extras.media.push_back(
          {begin, extras.spans.back().end, Must(Medium::FromPixels({runs * run_tokens, 1}, rgb, "picture"))});
    }
    Asked& asked = trial_->Ask(std::move(prompt), max_tokens);
    asked.embedded = std::move(embedded);
    extras = {};
    return asked;
  }

  Asked& Answer(Ids prompt, const std::vector<Picture>& pictures) {
    Asked& asked = Ask(std::move(prompt), pictures);
    trial_->Finish();
    return asked;
  }

  void StepUntil(absl::FunctionRef<bool()> is_over) {
    const Stopwatch stopwatch;
    while (!is_over() && stopwatch.seconds() < 20) trial_->Step();
    ASSERT_TRUE(is_over());
  }

  ScriptedTowers towers_;
  std::optional<Trial> trial_;
};

// Trial holds every reply to the one written alone, from the soft tokens and without pages.
TEST_F(Media, RepliesAreTheSameInACrowdThatIsPreemptedAndDrafts) {
  for (const bool entries_agree : {true, false}) {
    Trial& trial = Start({.spare_pages = 4, .chunk = 16, .entries_agree = entries_agree}, /*speculates=*/true);
    for (uint8_t i = 1; i <= 8; ++i) {
      const Picture block = {i, static_cast<uint8_t>(1 + i % 3), /*is_bidirectional=*/true};
      Ask(Letters(110, i % 2), {block, {.begin = 60, .colour = i, .runs = 3, .run_tokens = 13}}, 150);
      trial.Ask(Letters(20, i), 60);
    }
    trial.Finish();
    for (const Asked& asked : trial.asked) EXPECT_OK(*asked.end);
    EXPECT_GT(trial.scheduler->stats().preemptions, 0);
  }
}

TEST_F(Media, AFurtherQuestionRunsNeitherTheTowerNorItsTokensAndAnotherImageRunsBoth) {
  for (const bool is_bidirectional : {true, false}) {
    Trial& trial = Start();
    const auto cached_with = [&](uint8_t colour, uint32_t question) {
      return Answer(Letters(56, 1) + Letters(30, question), {{5, colour, is_bidirectional}}).cached();
    };
    EXPECT_EQ(cached_with(1, 2), 0);
    EXPECT_EQ(cached_with(1, 3), 56);
    EXPECT_EQ(trial.scheduler->stats().tower_runs, 1);
    EXPECT_EQ(cached_with(2, 3), 5);
    EXPECT_EQ(trial.scheduler->stats().tower_runs, 2);
  }
  EXPECT_EQ(towers_.started, 4);
}

TEST_F(Media, AStreamGoesOnWhileATowerRuns) {
  Trial& trial = Start();
  towers_.is_held = true;
  const Asked& with_image = Ask(Letters(60, 1), {{5, 1}});
  StepUntil([&] { return towers_.started == 1; });
  const Asked& stream = trial.Ask(Letters(10, 2), 100);
  StepUntil([&] { return stream.end.has_value(); });
  EXPECT_FALSE(with_image.end);
  towers_.is_held = false;
  trial.Finish();
  EXPECT_OK(*with_image.end);
}

TEST_F(Media, JobsShareATowersWorkWithinATenantUntilTheLastIsCancelled) {
  Trial& trial = Start({.caching = PrefixCaching::kOff});
  towers_.is_held = true;
  Asked& first = Ask(Letters(60, 1), {{0, 1}});
  Asked& second = Ask(Letters(60, 1), {{0, 1}});
  trial.owner.tenant = "other";
  const Asked& other = Ask(Letters(60, 1), {{0, 1}});
  StepUntil([&] { return towers_.started == 1; });
  EXPECT_EQ(trial.scheduler->stats().tower_runs, 2);
  first.is_cancelled = true;
  trial.Step();
  trial.Step();
  EXPECT_EQ(towers_.ended, 0);
  second.is_cancelled = true;
  StepUntil([&] { return towers_.started == 2; });
  towers_.is_held = false;
  trial.Finish();
  EXPECT_TRUE(absl::IsCancelled(second.end->status()));
  EXPECT_OK(*other.end);
}

TEST_F(Media, ASchedulerThatEndsStopsItsTower) {
  Start();
  towers_.is_held = true;
  Ask(Letters(60, 1), {{0, 1}});
  StepUntil([&] { return towers_.started == 1; });
  trial_.reset();
  EXPECT_EQ(towers_.ended, 1);
}

TEST_F(Media, ATowerThatFailsEndsOnlyItsOwnJob) {
  Trial& trial = Start();
  const Asked& fails = Ask(Letters(60, 1), {{5, ScriptedTowers::kFails}});
  const Asked& throws = Ask(Letters(60, 2), {{5, ScriptedTowers::kThrows}});
  const Asked& falls_short = Ask(Letters(60, 3), {{5, ScriptedTowers::kFallsShort}});
  const Asked& sound = Ask(Letters(60, 4), {{5, 1}});
  trial.Finish();
  EXPECT_EQ(ErrorOf(*fails.end), "the tower fell");
  EXPECT_TRUE(absl::IsResourceExhausted(throws.end->status()));
  EXPECT_THAT(ErrorOf(*falls_short.end), testing::HasSubstr("49 soft tokens for 50 placeholders"));
  EXPECT_OK(*sound.end);
}

TEST_F(Media, OnlyPlaceholdersMayLieOutsideTheVocabularyAndOnlyWithATower) {
  Start();
  Ids prompt = Letters(60, 1);
  prompt[15] = kPlaceholder;
  EXPECT_THAT(ErrorOf(*Answer(prompt, {{.begin = 5, .colour = 1, .runs = 2, .run_tokens = 10}}).end),
              testing::HasSubstr("outside the model's vocabulary"));
  trial_.emplace();
  EXPECT_THAT(ErrorOf(*Answer(prompt, {{5, 1}}).end), testing::HasSubstr("takes only text"));
}

}  // namespace
}  // namespace gemcut
