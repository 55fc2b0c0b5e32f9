#include "runtime/scheduler/generator.h"

#include "tests/support/scripted_model.h"

namespace gemcut {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Generator : public testing::Test {
 protected:
  absl::StatusOr<Reply> Continue(Model& model, std::string_view prompt) {
    options_.on_text = [&](std::string_view text) {
      chunks_.emplace_back(text);
      return absl::OkStatus();
    };
    return Generate(model, ByteTokenizer(), ByteIds(prompt), options_);
  }

  GenerateOptions options_ = Defaults({});
  std::vector<std::string> chunks_;
};

TEST_F(Generator, StopsAtTheEndOfTurnThoughTheCheckpointListsNoStopIds) {
  ScriptedModel model(Then(ByteIds("Hi"), kEndOfTurn));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kStop);
  EXPECT_EQ(reply.text, "Hi");
  EXPECT_EQ(reply.sampled_tokens, 3);
  EXPECT_EQ(model.prefilled, 3);
  EXPECT_EQ(model.decoded, 2);
}

TEST_F(Generator, StopsAtTheCheckpointsStopIdAndLeavesItsTextOut) {
  options_ = Defaults({.stop_ids = {kFirstByte + '!'}});
  ScriptedModel model(ByteIds("Hi!there"));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kStop);
  EXPECT_EQ(reply.text, "Hi");
}

TEST_F(Generator, TakesTheCheckpointsSettingsAndLeavesTheRestNeutral) {
  const SamplingOptions sampling = Defaults({.top_k = 64, .suppressed_ids = {9}}).sampling;
  EXPECT_EQ(sampling.top_k, 64);
  EXPECT_EQ(sampling.temperature, 1);
  EXPECT_EQ(sampling.top_p, 1);
  EXPECT_THAT(sampling.suppressed_ids, ElementsAre(9));
}

TEST_F(Generator, StreamsACharacterOnlyWhenItIsWhole) {
  ScriptedModel model(Then(ByteIds("a😀b"), kEos));
  EXPECT_EQ(Must(Continue(model, "abc")).text, "a😀b");
  EXPECT_THAT(chunks_, ElementsAre("a", "😀", "b"));
}

TEST_F(Generator, ALimitInsideACharacterStillGivesValidText) {
  options_.max_tokens = 3;
  ScriptedModel model(ByteIds("a😀"));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kLength);
  EXPECT_EQ(reply.text, "a\uFFFD");
  EXPECT_THAT(chunks_, ElementsAre("a", "\uFFFD"));
}

TEST_F(Generator, HoldsBackWhatMayStartAStopString) {
  options_.stop_strings = {"", "aab", "é!"};
  ScriptedModel model(ByteIds("xaéyaaabz"));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kStop);
  EXPECT_EQ(reply.text, "xaéya");
  EXPECT_THAT(chunks_, ElementsAre("x", "a", "éy", "a"));
}

TEST_F(Generator, ReleasesHeldTextAtTheEnd) {
  options_.stop_strings = {"END"};
  ScriptedModel model(Then(ByteIds("xEN"), kEos));
  EXPECT_EQ(Must(Continue(model, "abc")).text, "xEN");
  EXPECT_THAT(chunks_, ElementsAre("x", "EN"));
}

TEST_F(Generator, FindsAStopStringInsideAToken) {
  options_.stop_strings = {"sed", "used", "42"};
  ScriptedModel model({42});  // "unused42".
  EXPECT_EQ(Must(Continue(model, "abc")).text, "un");
}

TEST_F(Generator, AFullContextEndsTheReplyWithLength) {
  for (const int64_t prompt_size : {60, 63}) {
    ScriptedModel model({});
    const Reply reply = Must(Continue(model, std::string(prompt_size, 'p')));
    EXPECT_EQ(reply.finish, Finish::kLength);
    EXPECT_EQ(reply.text, std::string(64 - prompt_size, 'z'));
  }
}

TEST_F(Generator, RefusesAPromptThatDoesNotFitWithBothCounts) {
  for (const int64_t prompt_size : {64, 65}) {
    ScriptedModel model({});
    EXPECT_THAT(ErrorOf(Continue(model, std::string(prompt_size, 'p'))),
                AllOf(HasSubstr(Cat("has ", prompt_size, " tokens")), HasSubstr("context of 64")));
    EXPECT_EQ(model.prefilled, 0);
  }
}

TEST_F(Generator, RefusesAnEmptyPrompt) {
  ScriptedModel model({});
  EXPECT_THAT(ErrorOf(Continue(model, "")), HasSubstr("the prompt is empty"));
}

TEST_F(Generator, ACancelledReplyKeepsItsTextAndOtherFailuresAreErrors) {
  ScriptedModel model(ByteIds("Hello"));
  model.steps_to_failure = 2;
  model.failure = absl::CancelledError("");
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kCancelled);
  EXPECT_EQ(reply.text, "He");

  model.steps_to_failure = 1;
  model.failure = absl::DataLossError("not finite");
  EXPECT_EQ(ErrorOf(Continue(model, "abc")), "not finite");
}

class SecondPrompt : public Generator {
 protected:
  // How many tokens of `prompt` are cached after "question" got the reply "zzzzzz".
  int64_t Cached(std::string_view prompt) {
    options_.max_tokens = 6;
    ScriptedModel model({});
    Must(Continue(model, "question"));
    model.prefilled = 0;
    const Reply reply = Must(Continue(model, prompt));
    EXPECT_EQ(reply.cached_tokens + model.prefilled, std::ssize(prompt));
    EXPECT_THAT(model.tokens(), testing::ElementsAreArray(ByteIds(Cat(prompt, "zzzzz"))));
    return reply.cached_tokens;
  }
};

TEST_F(SecondPrompt, TheNextTurnCostsOnlyItsOwnTokens) { EXPECT_EQ(Cached("questionzzzzzzmore"), 13); }

TEST_F(SecondPrompt, TheSamePromptCostsOneToken) { EXPECT_EQ(Cached("question"), 7); }

TEST_F(SecondPrompt, ARewrittenReplyGoesBackToTheMark) { EXPECT_EQ(Cached("questionzyxmore"), 8); }

TEST_F(SecondPrompt, WhatTheModelForgotIsComputedAgain) { EXPECT_EQ(Cached("query"), 0); }

TEST_F(SecondPrompt, TheLastReplyCanBePrefilledAgain) {
  options_.reusable = 8;
  EXPECT_EQ(Cached("questionzzzzzzmore"), 8);
}

}  // namespace
}  // namespace gemcut
