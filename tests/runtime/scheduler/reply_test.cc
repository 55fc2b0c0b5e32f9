// One reply at a time, as `gemcut run` asks for them.
#include "tests/support/scripted_model.h"

namespace gemcut {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class OneReply : public testing::Test {
 protected:
  absl::StatusOr<Reply> Continue(BatchModel& model, std::string_view prompt) {
    absl::StatusOr<Reply> reply = Replier(model).ReplyTo(ByteTokenizer(), ByteIds(prompt), options_);
    if (reply.ok()) chunks_ = reply->chunks;
    return reply;
  }

  CompletionOptions options_ = Defaults({});
  std::vector<std::string> chunks_;
};

TEST_F(OneReply, StopsAtTheEndOfTurnThoughTheCheckpointListsNoStopIds) {
  ScriptedModel model(Then(ByteIds("Hi"), kEndOfTurn));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kStop);
  EXPECT_EQ(reply.text, "Hi");
  EXPECT_EQ(reply.reply_tokens, 3);
  EXPECT_EQ(model.prefilled, 3);
  EXPECT_EQ(model.decoded, 2);
}

TEST_F(OneReply, StopsAtTheCheckpointsStopIdAndLeavesItsTextOut) {
  options_ = Defaults({.stop_ids = {kFirstByte + '!'}});
  ScriptedModel model(ByteIds("Hi!there"));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kStop);
  EXPECT_EQ(reply.text, "Hi");
}

TEST_F(OneReply, TakesTheCheckpointsSettingsAndLeavesTheRestNeutral) {
  const SamplingOptions sampling = Defaults({.top_k = 64, .suppressed_ids = {9}}).sampling;
  EXPECT_EQ(sampling.top_k, 64);
  EXPECT_EQ(sampling.temperature, 1);
  EXPECT_EQ(sampling.top_p, 1);
  EXPECT_THAT(sampling.suppressed_ids, ElementsAre(9));
}

TEST_F(OneReply, StreamsACharacterOnlyWhenItIsWhole) {
  ScriptedModel model(Then(ByteIds("a😀b"), kEos));
  EXPECT_EQ(Must(Continue(model, "abc")).text, "a😀b");
  EXPECT_THAT(chunks_, ElementsAre("a", "😀", "b"));
}

TEST_F(OneReply, ALimitInsideACharacterStillGivesValidText) {
  options_.max_tokens = 3;
  ScriptedModel model(ByteIds("a😀"));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kLength);
  EXPECT_EQ(reply.text, "a\uFFFD");
  EXPECT_THAT(chunks_, ElementsAre("a", "\uFFFD"));
}

TEST_F(OneReply, HoldsBackWhatMayStartAStopString) {
  options_.stop_strings = {"", "aab", "é!"};
  ScriptedModel model(ByteIds("xaéyaaabz"));
  const Reply reply = Must(Continue(model, "abc"));
  EXPECT_EQ(reply.finish, Finish::kStop);
  EXPECT_EQ(reply.text, "xaéya");
  EXPECT_THAT(chunks_, ElementsAre("x", "a", "éy", "a"));
}

TEST_F(OneReply, ReleasesHeldTextAtTheEnd) {
  options_.stop_strings = {"END"};
  ScriptedModel model(Then(ByteIds("xEN"), kEos));
  EXPECT_EQ(Must(Continue(model, "abc")).text, "xEN");
  EXPECT_THAT(chunks_, ElementsAre("x", "EN"));
}

TEST_F(OneReply, FindsAStopStringInsideAToken) {
  options_.stop_strings = {"sed", "used", "42"};
  ScriptedModel model({42});  // "unused42".
  EXPECT_EQ(Must(Continue(model, "abc")).text, "un");
}

TEST_F(OneReply, AFullContextEndsTheReplyWithLength) {
  for (const int64_t prompt_size : {60, 63}) {
    ScriptedModel model({});
    const Reply reply = Must(Continue(model, std::string(prompt_size, 'p')));
    EXPECT_EQ(reply.finish, Finish::kLength);
    EXPECT_EQ(reply.text, std::string(64 - prompt_size, 'z'));
  }
}

TEST_F(OneReply, RefusesAPromptThatDoesNotFitWithBothCounts) {
  for (const int64_t prompt_size : {64, 65}) {
    ScriptedModel model({});
    EXPECT_THAT(ErrorOf(Continue(model, std::string(prompt_size, 'p'))),
                AllOf(HasSubstr(Cat("has ", prompt_size, " tokens")), HasSubstr("context of 64")));
    EXPECT_EQ(model.prefilled, 0);
  }
}

TEST_F(OneReply, RefusesAnEmptyPrompt) {
  ScriptedModel model({});
  EXPECT_THAT(ErrorOf(Continue(model, "")), HasSubstr("the prompt is empty"));
}

TEST_F(OneReply, ACancelledReplyKeepsItsTextAndOtherFailuresAreErrors) {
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

const std::string kQuestion = "a question, which is longer than a window", kReply(40, 'z');

// How many tokens of `prompt` are cached after kQuestion got kReply.
int64_t Cached(const std::string& prompt, int64_t max_cached_tokens = kUnlimited) {
  const CompletionOptions options = {.max_tokens = std::ssize(kReply)};
  ScriptedModel model({}, /*context_size=*/256);
  Replier replier(model);
  EXPECT_EQ(Must(replier.ReplyTo(ByteTokenizer(), ByteIds(kQuestion), options)).text, kReply);
  model.prefilled = 0;
  const Reply reply = Must(replier.ReplyTo(ByteTokenizer(), ByteIds(prompt), options, max_cached_tokens));
  EXPECT_EQ(reply.cached_tokens + model.prefilled, std::ssize(prompt));
  EXPECT_EQ(Then(model.tokens, kFirstByte + 'z'), ByteIds(prompt + kReply));
  return reply.cached_tokens;
}

TEST(SecondPrompt, TheNextTurnCostsOnlyItsOwnTokens) { EXPECT_EQ(Cached(kQuestion + kReply + "more"), 80); }

TEST(SecondPrompt, TheSamePromptCostsOneToken) { EXPECT_EQ(Cached(kQuestion), 40); }

TEST(SecondPrompt, ARewrittenReplyResumesAtTheLastPromptsEnd) { EXPECT_EQ(Cached(kQuestion + "yxmore"), 41); }

TEST(SecondPrompt, WhatTheWindowHasLeftIsComputedAgain) { EXPECT_EQ(Cached("a question, too"), 0); }

TEST(SecondPrompt, TheLastReplyCanBePrefilledAgain) { EXPECT_EQ(Cached(kQuestion + kReply + "more", 41), 41); }

}  // namespace
}  // namespace gemcut
