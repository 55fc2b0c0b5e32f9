#include "runtime/speculative/speculator.h"

#include "runtime/speculative/lookup_drafter.h"
#include "runtime/speculative/model_drafter.h"
#include "tests/support/reciter.h"

namespace gemcut {
namespace {

// Letters that repeat only by chance.
std::string Noise(int length, uint64_t seed) {
  std::string text;
  for (int i = 0; i < length; ++i) text += static_cast<char>('a' + 25 * RandomFraction(seed, i));
  return text;
}

std::string Edited(std::string text) {
  for (size_t i = 40; i < text.size(); i += 50) text[i] = 'X';
  return text;
}

class Speculation : public testing::Test {
 protected:
  // The reply to `prompt` from a model that would recite `continuation`. `seconds_` gets the time that it took.
  Reply Run(std::unique_ptr<Drafter> drafter, const std::string& prompt, const std::string& continuation) {
    seconds_ = 0;
    CompletionOptions options = options_;
    options.max_tokens = std::min<int64_t>(options.max_tokens, std::ssize(continuation));
    Reciter model(prompt + continuation, std::ssize(prompt) + options.max_tokens, seconds_, cost_);
    model.overflowing = overflowing_;
    const auto clock = [this] { return seconds_; };
    SchedulerOptions scheduling = {.prefix_caching = PrefixCaching::kLatest, .clock = clock};
    if (drafter)
      scheduling.speculator = [&](int32_t) { return std::make_unique<Speculator>(std::move(drafter), clock); };
    Reply reply = Must(Replier(model, scheduling).ReplyTo(ByteTokenizer(), ByteIds(prompt), options));
    EXPECT_EQ(model.overflows > 0, overflowing_ >= 0);
    return reply;
  }

  static std::unique_ptr<Drafter> Lookup() { return std::make_unique<LookupDrafter>(); }

  std::unique_ptr<Drafter> Draft(const std::string& text, double step, int64_t context = 4000) {
    auto model =
        std::make_unique<DraftReciter>(text, context, seconds_, StepCost{step, step / 10, step / prefill_speedup_});
    return std::make_unique<ModelDrafter>(std::move(model));
  }

  const std::string source_ = Noise(600, 1);
  CompletionOptions options_ = {.sampling = {.temperature = 0}};
  StepCost cost_;
  double prefill_speedup_ = 100;  // A draft model's, over its decoding. This is a GPU's, and a CPU's is about 10.
  int32_t overflowing_ = -1;
  double seconds_ = 0;
};

TEST(LookupDrafter, FollowsTheLongestMatchAndOfEqualsTheLatest) {
  const auto draft_after = [](std::string_view text) {
    return Must(LookupDrafter().Next(ByteIds(text), [](auto, auto) { return 0; }));
  };
  const auto expect = [&](std::string_view text, char letter, int confidence) {
    const DraftToken draft = draft_after(text).value_or(DraftToken{-1, -1});
    EXPECT_EQ(draft.token, kFirstByte + letter) << text;
    EXPECT_EQ(draft.confidence, confidence) << text;
  };
  expect("abcd1 cd2 d3 abcd", '1', 2);
  expect("cd1 cd2 xcd", '2', 1);
  expect("aa", 'a', 0);
  expect(std::string(100, 'a'), 'a', kConfidenceLevels - 1);
  EXPECT_FALSE(draft_after("abc"));
  EXPECT_FALSE(draft_after("a"));
}

TEST_F(Speculation, CopyingWithEditsTakesAFractionOfTheSteps) {
  const Reply reply = Run(Lookup(), source_, Edited(source_));
  EXPECT_EQ(reply.text, Edited(source_));
  EXPECT_EQ(reply.reply_tokens, 600);
  EXPECT_GT(reply.accepted_drafts, 400);
  EXPECT_LT(seconds_, 600 / 2.5);
}

TEST_F(Speculation, LittleIsLostWhereNothingRepeatsOrRowsAreDear) {
  EXPECT_EQ(Run(Lookup(), source_, Noise(600, 2)).text, Noise(600, 2));
  EXPECT_LT(seconds_, 599 * 1.02);
  cost_.row = 1.2;
  EXPECT_EQ(Run(Lookup(), source_, source_).text, source_);
  EXPECT_LT(seconds_, 599 * 1.03);
}

TEST_F(Speculation, DraftingStartsAgainWhenItPaysAgain) {
  EXPECT_GT(Run(Lookup(), source_, Noise(300, 2) + source_.substr(0, 300)).accepted_drafts, 230);
}

TEST_F(Speculation, AGoodDraftModelPaysAndABadOneIsLeftAlone) {
  const std::string text = Noise(600, 2);
  EXPECT_EQ(Run(Draft(source_ + text, 0.1), source_, text).text, text);
  EXPECT_LT(seconds_, 600 / 2.5);
  EXPECT_EQ(Run(Draft("another text", 0.1), source_, text).text, text);
  EXPECT_LT(seconds_, 599 * 1.012);
}

TEST_F(Speculation, ADraftModelPaysThoughOneRightDraftCannotShowIt) {
  const std::string text = Noise(128, 2);
  cost_.row = 0.15;
  EXPECT_EQ(Run(Draft(source_ + text, 0.35), source_, text).text, text);
  EXPECT_LT(seconds_, 128 / 1.4);
  // Even when always right, this one takes longer than it saves.
  EXPECT_EQ(Run(Draft(source_ + text, 0.9), source_, text).text, text);
  EXPECT_LT(seconds_, 127 * 1.06);
}

TEST_F(Speculation, AUselessDraftModelCostsTwoPercentWithItsPrefill) {
  for (const double speedup : {10, 100}) {
    prefill_speedup_ = speedup;
    for (const double step : {0.03, 0.1, 0.3}) {
      for (const int length : {128, 400, 2000}) {
        Run(Draft("another text", step), Noise(40, 1), Noise(length, 2));
        EXPECT_LT(seconds_, (length - 1) * 1.02) << speedup << " " << step << " " << length;
      }
    }
  }
}

TEST_F(Speculation, ADraftModelIsTriedAgainOnceTheReplyCopies) {
  const std::string text = Noise(100, 2) + source_.substr(0, 200);
  // It is wrong for 100 tokens, by when its backlog costs more than probing has earned.
  class LateDrafter : public ModelDrafter {
    using ModelDrafter::ModelDrafter;
    absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) override {
      ASSIGN_OR_RETURN(std::optional<DraftToken> draft, ModelDrafter::Next(tokens, choose));
      if (tokens.size() < 700) draft->token = kFirstByte + '?';
      return draft;
    }
  };
  auto model = std::make_unique<DraftReciter>(source_ + text, 4000, seconds_, StepCost{0.3, 0.03, 0.03});
  EXPECT_GT(Run(std::make_unique<LateDrafter>(std::move(model)), source_, text).accepted_drafts, 140);
}

TEST_F(Speculation, CopyingDoesNotKeepAUselessDraftModelBusy) {
  prefill_speedup_ = 10;
  std::string text;
  while (text.size() < 600) text += Noise(40, 1);
  Run(Draft("another text", 0.3), Noise(40, 1), text);
  EXPECT_LT(seconds_, 599 * 1.02);
}

TEST_F(Speculation, OnlyADraftModelThatPaysIsGivenTheNextPrompt) {
  const std::string text = Noise(50, 2);
  for (const bool is_good : {false, true}) {
    auto owned = std::make_unique<DraftReciter>(is_good ? source_ + text : "", 4000, seconds_, StepCost{0.1, 0.01});
    const DraftReciter& draft = *owned;
    const auto clock = [this] { return seconds_; };
    auto speculator = std::make_unique<Speculator>(std::make_unique<ModelDrafter>(std::move(owned)), clock);
    Speculator& kept = *speculator;
    Reciter model(source_ + text, 650, seconds_, cost_);
    Replier replier(model, {.prefix_caching = PrefixCaching::kLatest,
                            .speculator = [&](int32_t) { return std::move(speculator); },
                            .clock = clock});
    EXPECT_EQ(Must(replier.ReplyTo(ByteTokenizer(), ByteIds(source_), options_)).text, text);
    const int64_t before = draft.prefilled;
    EXPECT_OK(kept.Prefill(ByteIds(Noise(300, 3))));
    EXPECT_EQ(draft.prefilled - before, is_good ? 300 : 0);
  }
}

TEST_F(Speculation, ADraftModelStopsAtTheEndOfItsContext) {
  const std::string text = Noise(600, 2);
  const Reply reply = Run(Draft(source_ + text, 0.1, /*context=*/800), source_, text);
  EXPECT_EQ(reply.text, text);
  EXPECT_THAT(reply.accepted_drafts, testing::AllOf(testing::Gt(100), testing::Le(201)));
}

TEST_F(Speculation, SeededSamplingWithPenaltiesGivesThePlainReply) {
  int64_t accepted = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    options_.sampling = {.frequency_penalty = 0.1, .seed = seed};
    options_.max_tokens = 200;
    const std::string plain = Run(nullptr, source_, source_).text;
    const Reply looked_up = Run(Lookup(), source_, source_);
    EXPECT_EQ(looked_up.text, plain);
    EXPECT_EQ(Run(Draft(source_ + source_, 0.1), source_, source_).text, plain);
    accepted += looked_up.accepted_drafts;
  }
  EXPECT_GT(accepted, 400);
}

TEST_F(Speculation, AReplyEndsInTheMiddleOfAStepsTokens) {
  for (int64_t end = 100; end < 117; ++end) {
    const std::string text = source_.substr(0, end) + "!" + source_.substr(end, 50);
    options_.stop_ids = {kFirstByte + '!'};
    const Reply reply = Run(Lookup(), text, text);
    EXPECT_EQ(reply.text, source_.substr(0, end));
    EXPECT_EQ(reply.reply_tokens, end + 1);

    options_.stop_ids.clear();
    EXPECT_EQ(Run(Lookup(), text, text.substr(0, end)).text, text.substr(0, end));
  }
}

TEST_F(Speculation, AWrongDraftThatOverflowsIsNoError) {
  overflowing_ = kFirstByte + 'X';
  EXPECT_EQ(Run(Draft("a" + source_.substr(0, 300) + "X", 0.1), "a", source_).text, source_);
}

}  // namespace
}  // namespace gemcut
