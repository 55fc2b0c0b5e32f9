#include "runtime/speculative/speculator.h"

#include "runtime/executor/step_checks.h"
#include "runtime/speculative/lookup_drafter.h"
#include "runtime/speculative/model_drafter.h"
#include "tests/support/scripted_model.h"

namespace gemcut {
namespace {

using Ids = std::vector<int32_t>;

// What a step costs on a made-up clock.
struct Cost {
  double step = 1;
  double row = 0.1;  // For each but the first.
};

// Continues `text` while it has been given a start of it, and otherwise says '?'. The next letter is a close second.
class Reciter : public Model {
 public:
  Reciter(std::string_view text, double& clock, Cost cost) : text_(ByteIds(text)), clock_(clock), cost_(cost) {}

  int64_t vocab_size() const override { return kVocabulary; }
  int64_t context_size() const override { return context; }
  std::span<const int32_t> tokens() const override { return tokens_; }

  absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) override {
    if (tokens.empty()) return absl::OkStatus();
    if (std::ranges::count(tokens, overflowing) != 0) return absl::Status(kNotFinite, "not finite");
    EXPECT_LE(std::ssize(tokens_) + std::ssize(tokens), context);
    if (options.entry == Entry::kDecode) clock_ += cost_.step + cost_.row * static_cast<double>(tokens.size() - 1);
    for (int64_t i = 0; i < std::ssize(tokens); ++i) {
      tokens_.push_back(tokens[i]);
      if (i < std::ssize(tokens) - options.wanted) continue;
      const auto [mine, theirs] = std::ranges::mismatch(tokens_, text_);
      const int32_t next = mine == tokens_.end() && theirs != text_.end() ? *theirs : kFirstByte + '?';
      std::vector<float> logits(kVocabulary, -50);
      logits[next] = 0;
      logits[next + 1] = -5;
      RETURN_IF_ERROR(options.sink(i, {logits}));
    }
    return absl::OkStatus();
  }

  void Mark() override {}
  void Rewind(int64_t length) override { tokens_.resize(std::ssize(tokens_) - length > kShortRewind ? 0 : length); }

  int64_t context = 4000;
  int32_t overflowing = -1;

 private:
  Ids text_, tokens_;
  double& clock_;
  Cost cost_;
};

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
    Reciter model(prompt + continuation, seconds_, cost_);
    model.overflowing = overflowing_;
    GenerateOptions options = options_;
    options.max_tokens = std::min(options.max_tokens, std::ssize(continuation));
    model.context = std::ssize(prompt) + options.max_tokens;
    std::optional<Speculator> speculator;
    if (drafter) options.speculator = &speculator.emplace(std::move(drafter), [this] { return seconds_; });
    return Must(Generate(model, ByteTokenizer(), ByteIds(prompt), options));
  }

  static std::unique_ptr<Drafter> Lookup() { return std::make_unique<LookupDrafter>(); }

  std::unique_ptr<Drafter> Draft(const std::string& text, double step, int64_t context = 4000) {
    auto model = std::make_unique<Reciter>(text, seconds_, Cost{step, step / 10});
    model->context = context;
    return std::make_unique<ModelDrafter>(std::move(model));
  }

  const std::string source_ = Noise(600, 1);
  GenerateOptions options_ = {{.sampling = {.temperature = 0}}};
  Cost cost_;
  int32_t overflowing_ = -1;
  double seconds_ = 0;
};

TEST(LookupDrafter, FollowsTheLongestMatchAndOfEqualsTheLatest) {
  const auto guess_after = [](std::string_view text) {
    return Must(LookupDrafter().Next(ByteIds(text), [](auto, auto) { return 0; }));
  };
  const auto expect = [&](std::string_view text, char letter, int grade) {
    const Guess guess = guess_after(text).value_or(Guess{-1, -1});
    EXPECT_EQ(guess.token, kFirstByte + letter) << text;
    EXPECT_EQ(guess.grade, grade) << text;
  };
  expect("abcd1 cd2 d3 abcd", '1', 2);
  expect("cd1 cd2 xcd", '2', 1);
  expect("aa", 'a', 0);
  expect(std::string(100, 'a'), 'a', kGrades - 1);
  EXPECT_FALSE(guess_after("abc"));
  EXPECT_FALSE(guess_after("a"));
}

TEST_F(Speculation, CopyingWithEditsTakesAFractionOfTheSteps) {
  const Reply reply = Run(Lookup(), source_, Edited(source_));
  EXPECT_EQ(reply.text, Edited(source_));
  EXPECT_EQ(reply.sampled_tokens, 600);
  EXPECT_GT(reply.guessed_tokens, 400);
  EXPECT_LT(seconds_, 600 / 2.5);
}

TEST_F(Speculation, LittleIsLostWhereNothingRepeatsOrRowsAreDear) {
  EXPECT_EQ(Run(Lookup(), source_, Noise(600, 2)).text, Noise(600, 2));
  EXPECT_LT(seconds_, 599 * 1.02);
  cost_.row = 1.2;
  EXPECT_EQ(Run(Lookup(), source_, source_).text, source_);
  EXPECT_LT(seconds_, 599 * 1.03);
}

TEST_F(Speculation, GuessingStartsAgainWhenItPaysAgain) {
  EXPECT_GT(Run(Lookup(), source_, Noise(300, 2) + source_.substr(0, 300)).guessed_tokens, 230);
}

TEST_F(Speculation, AGoodDraftModelPaysAndABadOneIsLeftAlone) {
  const std::string text = Noise(600, 2);
  EXPECT_EQ(Run(Draft(source_ + text, 0.1), source_, text).text, text);
  EXPECT_LT(seconds_, 600 / 2.5);
  EXPECT_EQ(Run(Draft("another text", 0.1), source_, text).text, text);
  EXPECT_LT(seconds_, 599 * 1.03);
}

TEST_F(Speculation, ADraftModelPaysThoughOneRightGuessCannotShowIt) {
  const std::string text = Noise(128, 2);
  cost_.row = 0.15;
  EXPECT_EQ(Run(Draft(source_ + text, 0.35), source_, text).text, text);
  EXPECT_LT(seconds_, 128 / 1.4);
  // Even when always right, this one takes longer than it saves.
  EXPECT_EQ(Run(Draft(source_ + text, 0.9), source_, text).text, text);
  EXPECT_LT(seconds_, 127 * 1.08);
}

TEST_F(Speculation, ADraftModelStopsAtTheEndOfItsContext) {
  const std::string text = Noise(600, 2);
  const Reply reply = Run(Draft(source_ + text, 0.1, /*context=*/800), source_, text);
  EXPECT_EQ(reply.text, text);
  EXPECT_THAT(reply.guessed_tokens, testing::AllOf(testing::Gt(100), testing::Le(201)));
}

TEST_F(Speculation, SeededSamplingWithPenaltiesGivesThePlainReply) {
  int64_t guessed = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    options_.sampling = {.frequency_penalty = 0.1, .seed = seed};
    options_.max_tokens = 200;
    const std::string plain = Run(nullptr, source_, source_).text;
    const Reply looked_up = Run(Lookup(), source_, source_);
    EXPECT_EQ(looked_up.text, plain);
    EXPECT_EQ(Run(Draft(source_ + source_, 0.1), source_, source_).text, plain);
    guessed += looked_up.guessed_tokens;
  }
  EXPECT_GT(guessed, 400);
}

TEST_F(Speculation, AReplyEndsInTheMiddleOfAStepsTokens) {
  for (int64_t end = 100; end < 117; ++end) {
    const std::string text = source_.substr(0, end) + "!" + source_.substr(end, 50);
    options_.stop_ids = {kFirstByte + '!'};
    const Reply reply = Run(Lookup(), text, text);
    EXPECT_EQ(reply.text, source_.substr(0, end));
    EXPECT_EQ(reply.sampled_tokens, end + 1);

    options_.stop_ids.clear();
    EXPECT_EQ(Run(Lookup(), text, text.substr(0, end)).text, text.substr(0, end));
  }
}

TEST_F(Speculation, AWrongGuessThatOverflowsIsNoError) {
  overflowing_ = kFirstByte + 'X';
  EXPECT_EQ(Run(Draft("a" + source_.substr(0, 300) + "X", 0.1), "a", source_).text, source_);
}

}  // namespace
}  // namespace gemcut
