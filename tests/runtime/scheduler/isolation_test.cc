// What one client's jobs may and may not do to another's.
#include <future>

#include "runtime/speculative/model_drafter.h"
#include "runtime/text/reply/reply_rules.h"
#include "tests/runtime/scheduler/trial.h"
#include "tests/support/patterns.h"
#include "tests/support/reciter.h"

namespace gemcut {
namespace {

TEST(Tenants, APrefixIsReusedOnlyUnderTheSameTenantSaltAndAdapter) {
  Trial trial;
  const std::array<std::string, 3> scopes[] = {{},     {"a"},      {"b"},         {"", "a"},      {"a", "b"},
                                               {"ab"}, {"a", "c"}, {"", "", "a"}, {"a", "", "b"}, {"a", "b", "c"}};
  for (const int64_t expected : {0, 49}) {
    for (const auto& [tenant, salt, adapter] : scopes) {
      trial.owner.tenant = tenant;
      trial.extras = {.adapter = adapter, .salt = salt};
      EXPECT_EQ(trial.Answer(Letters(50, 1), 3).cached(), expected) << tenant << "/" << salt << "/" << adapter;
    }
  }
}

TEST(Tenants, APromptDoesNotWaitForAnotherTenantsEqualOne) {
  Trial trial;
  trial.Ask(Letters(200, 1), 5);
  trial.owner.tenant = "other";
  const Asked& other = trial.Ask(Letters(200, 1), 5);
  trial.Step();
  EXPECT_EQ(trial.scheduler->stats().running, 2);
  trial.Finish();
  EXPECT_EQ(other.cached(), 0);
}

TEST(Tenants, AScopeGoesWithItsLastPage) {
  KvPages pool(0, 4, 1, 2, 3);
  PrefixCache cache({&pool, 1});
  for (int salt = 0; salt < 100; ++salt) {
    cache.Evict(0, 1);
    pool.Allocate(0, 0);
    cache.Insert(0, Cat(salt), {Letters(4, 1)}, 4, {});
    cache.Insert(0, Cat("empty ", salt), {}, 0, {});
    pool.Trim(0, 0, 0);
  }
  EXPECT_EQ(cache.scopes(), 3);
}

TEST(Tenants, ADraftModelKeepsNothingOfAnotherTenantsPrompt) {
  HashModel model({.sequences = 2});
  double clock = 0;
  DraftReciter* draft = nullptr;
  Scheduler scheduler(model, {.speculator = [&](int32_t) {
                        auto own = std::make_unique<DraftReciter>("", 64, clock, StepCost());
                        draft = own.get();
                        return std::make_unique<Speculator>(std::make_unique<ModelDrafter>(std::move(own)));
                      }});
  const auto rows_for = [&](const std::string& tenant) {
    const int64_t before = draft == nullptr ? 0 : draft->prefilled;
    scheduler.Add({.completion = {ByteTokenizer(), {Letters(30, 1)}, {.max_tokens = 2}, HashModel::kContext},
                   .max_cached_tokens = 0,
                   .owner = {tenant},
                   .on_end = [](const absl::StatusOr<Outcome>& end) { EXPECT_OK(end); }});
    while (!scheduler.is_idle()) EXPECT_OK(scheduler.Step());
    return draft->prefilled - before;
  };
  EXPECT_EQ(rows_for("a"), 30);
  EXPECT_EQ(rows_for("a"), 1);
  EXPECT_GE(rows_for("b"), 30);
}

TEST(Turns, ARequestDoesNotWaitForEveryChoiceOfAnEarlierOne) {
  Trial trial({.sequences = 2});
  for (uint32_t choice = 0; choice < 8; ++choice) trial.Ask(Letters(5, choice), 10 + 5 * choice);
  trial.Step();
  trial.owner.request = 1;
  const Asked& later = trial.Ask(Letters(5, 9), 1);
  while (!later.end) trial.Step();
  EXPECT_EQ(trial.scheduler->stats().waiting, 6);
  trial.Finish();
}

TEST(Turns, ATenantDoesNotWaitForEveryRequestOfAnother) {
  Trial trial({.sequences = 2});
  for (; trial.owner.request < 8; ++trial.owner.request) trial.Ask(Letters(5, 1), 10 + 5 * trial.owner.request);
  trial.Step();
  trial.owner.tenant = "other";
  const Asked& later = trial.Ask(Letters(5, 9), 1);
  while (!later.end) trial.Step();
  EXPECT_EQ(trial.scheduler->stats().waiting, 6);
  trial.Finish();
}

grammar::Rules RulesOfPattern(const char* pattern) {
  static const ReplyRules kRules(ByteTokenizer(), kVocabulary, {});
  return Must(kRules.For({.schema = OrderedJson{{"type", "string"}, {"pattern", pattern}}}, {}));
}

TEST(Masks, OthersGoOnWhileOneIsLate) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<int> computed = 0;
  Trial trial({}, /*speculates=*/false, /*pace=*/0.3, [&](TokenMask& mask) {
    if (++computed == 4) released.wait();
    mask.Compute();
  });
  trial.rules = RulesOfPattern("^[a-c]{20}$");
  const Asked& late = trial.Ask(Letters(5, 1), 50);
  while (computed < 4) trial.Step();

  const Asked& constrained = trial.Ask(Letters(5, 2), 50);
  trial.rules.reset();
  const Asked& plain = trial.Ask(Letters(5, 3), 50);
  while (!plain.end || !constrained.end) trial.Step();
  EXPECT_EQ(late.reply.text.size(), 3);
  release.set_value();
  trial.Finish();
  EXPECT_THAT(late.reply.text, MatchesPattern(" ?\"[a-c]{20}\""));
  EXPECT_EQ(Must(*late.end).finish, Finish::kStop);
}

TEST(Masks, AReplyThatWaitsForOneMayBeCancelled) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  Trial trial({}, /*speculates=*/false, /*pace=*/0.3, [&](TokenMask& mask) {
    released.wait();
    mask.Compute();
  });
  trial.rules = RulesOfPattern("^a$");
  Asked& late = trial.Ask(Letters(5, 1), 50);
  trial.Step();
  late.is_cancelled = true;
  trial.Step();
  EXPECT_TRUE(trial.scheduler->is_idle());
  release.set_value();
}

// Trial compares each reply with the one written alone.
TEST(Masks, LateOnesChangeNoTokenBesideDraftsAndPreemption) {
  std::atomic<int> computed = 0;
  Trial trial({.windows = {0}, .spare_pages = 0}, /*speculates=*/true, /*pace=*/0.3, [&](TokenMask& mask) {
    if (++computed % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(15));
    mask.Compute();
  });
  trial.rules = RulesOfPattern("^[a-d]{280}$");
  for (uint32_t seed = 0; seed < 3; ++seed) trial.Ask(Letters(10, seed), seed == 0 ? 270 : 300);
  trial.Finish();
  for (const Asked& one : trial.asked) EXPECT_OK(*one.end);
  EXPECT_GT(trial.scheduler->stats().preemptions, 0);
}

}  // namespace
}  // namespace gemcut
