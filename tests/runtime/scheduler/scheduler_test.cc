#include "tests/runtime/scheduler/trial.h"

namespace gemcut {
namespace {

using testing::Each;
using testing::Field;
using testing::HasSubstr;

TEST(Scheduler, AStepHoldsAPromptsRowsBesideTheDecodingOnes) {
  Trial trial;
  trial.Ask(Letters(5, 1), 50);
  trial.Step();
  trial.Ask(Letters(9, 2), 50);
  trial.Step();
  EXPECT_EQ(trial.model.batches.back().positions, (Ids{5, 0, 1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_EQ(trial.model.batches.back().wanted, (Ids{0, 9}));
  trial.Finish();
}

TEST(Scheduler, ALongPromptNeverHoldsUpAStreamForLongerThanThePace) {
  constexpr double kPace = 0.09;
  Trial trial({.chunk = 300}, /*speculates=*/false, kPace);
  const Asked& stream = trial.Ask(Letters(5, 1), 30);
  trial.Step();
  trial.Answer(Letters(300, 2), 1);
  for (size_t i = 1; i < stream.times.size(); ++i) EXPECT_LE(stream.times[i] - stream.times[i - 1], kPace);
  EXPECT_EQ(trial.model.batches[2].tokens.size(), 48);  // It grows towards the 70 rows that there is time for.
}

TEST(Scheduler, AShortPromptPassesALongOneWhichStillAdvances) {
  Trial trial;
  trial.Ask(Letters(300, 1), 1);
  const Asked& later = trial.Ask(Letters(100, 2), 1);
  trial.Step();
  EXPECT_EQ(std::ranges::count(trial.model.batches.back().sequences, 0), 10);
  for (int step = 0; step < 3; ++step) trial.Step();
  EXPECT_TRUE(later.end);
  trial.Finish();
}

TEST(Scheduler, AFurtherTurnCostsOnlyItsOwnTokens) {
  Trial trial;
  const Asked& first = trial.Answer(Letters(100, 1), 41);
  trial.model.batches.clear();
  EXPECT_EQ(trial.Answer(first.whole() + Letters(7, 2), 1).cached(), 140);
  ASSERT_EQ(trial.model.batches.size(), 1);
  EXPECT_EQ(trial.model.batches.front().tokens.size(), 8);  // The reply's last token had not been read.
}

TEST(Scheduler, WhereEntryPointsDifferATurnCostsTheLastReplyToo) {
  Trial trial({.entries_agree = false});
  const Asked& first = trial.Answer(Letters(100, 1), 41);
  EXPECT_EQ(trial.Answer(first.whole() + Letters(7, 2), 5).cached(), 100);
}

TEST(Scheduler, ASystemPromptOfFourWindowsIsReusedAfterTheWindowHasMovedOn) {
  Trial trial;
  const Ids system = Letters(99, 1), long_prompt = system + Letters(90, 2);
  trial.Answer(long_prompt, 100);
  EXPECT_EQ(trial.Answer(system + ByteIds("?"), 60).cached(), 99);
  EXPECT_EQ(trial.Answer(long_prompt, 60).cached(), 188);
}

TEST(Scheduler, ALongPromptDoesNotFlushAnotherConversationsWindow) {
  Trial trial({.windows = {24}, .spare_pages = 4});
  const Asked& chat = trial.Answer(Letters(100, 1), 5);
  trial.Answer(Letters(315, 2), 1);
  EXPECT_EQ(trial.Answer(chat.whole() + ByteIds("?"), 1).cached(), 104);
}

TEST(Scheduler, AWindowThatWasEvictedIsComputedAgainAndThenKept) {
  Trial trial({.windows = {24}, .spare_pages = 2});
  const Ids system = Letters(99, 1);
  trial.Answer(system + Letters(200, 2), 1);
  EXPECT_LT(trial.Answer(system + Letters(200, 3), 1).cached(), 99);
  EXPECT_EQ(trial.Answer(system + Letters(200, 4), 1).cached(), 99);
}

TEST(Scheduler, RequestsThatArriveTogetherComputeTheirSharedStartOnce) {
  Trial trial;
  trial.Ask(Letters(200, 1) + ByteIds("1"), 5);
  const Asked& second = trial.Ask(Letters(200, 1) + ByteIds("2"), 5);
  const Asked& unwilling = trial.Ask(Letters(200, 1) + ByteIds("3"), 5, 0, /*reuses_prefix=*/false);
  trial.Finish();
  EXPECT_GT(second.cached(), 200 - 32);
  EXPECT_EQ(unwilling.cached(), 0);
}

TEST(Scheduler, ARequestThatOnePoolCannotHoldWaitsAndTakesNothingFromTheOther) {
  Trial trial({.spare_pages = 0});
  trial.Ask(Letters(40, 1), 60);
  trial.Step();
  const SchedulerStats before = trial.scheduler->stats();
  const Asked& large = trial.Ask(Letters(40, 1) + Letters(270, 2), 5);
  trial.Step();
  const SchedulerStats after = trial.scheduler->stats();
  EXPECT_EQ(after.waiting, 1);
  for (size_t pool = 0; pool < 2; ++pool) EXPECT_EQ(after.pools[pool].used, before.pools[pool].used);
  trial.Finish();
  EXPECT_OK(*large.end);
}

TEST(Scheduler, UnderPressureTheYoungestIsPreemptedAndEndsAsItWouldHave) {
  for (const bool entries_agree : {true, false}) {
    Trial trial({.spare_pages = 0, .entries_agree = entries_agree});
    const Asked& older = trial.Ask(Letters(10, 1), 250);
    const Asked& younger = trial.Ask(Letters(10, 2), 250, /*temperature=*/1);
    trial.Finish();
    EXPECT_EQ(trial.scheduler->stats().preemptions, 1);
    EXPECT_EQ(younger.reply.text.size(), 250);
    EXPECT_EQ(younger.cached(), 0);
    EXPECT_LT(older.times.back(), younger.times.back());
  }
}

TEST(Scheduler, ADisconnectFreesItsPagesByTheNextStep) {
  Trial trial;
  Asked& one = trial.Ask(Letters(100, 1), 100);
  for (int step = 0; step < 5; ++step) trial.Step();
  one.is_cancelled = true;
  trial.Step();
  EXPECT_TRUE(absl::IsCancelled(one.end->status()));
  EXPECT_THAT(trial.scheduler->stats().pools, Each(Field(&SchedulerStats::Pool::used, 0)));
}

TEST(Scheduler, SeveralSequencesGuessInOneStep) {
  Trial trial({}, /*speculates=*/true);
  for (uint32_t seed = 0; seed < 3; ++seed) trial.Ask(Letters(10, seed), 200);
  trial.Finish();
  EXPECT_GT(trial.scheduler->stats().accepted_drafts, 300);
  EXPECT_TRUE(std::ranges::any_of(trial.model.batches, [](const Batch& batch) {
    return batch.positions.front() > 10 && std::ranges::count(batch.sequences, 0) > 1 &&
           std::ranges::count(batch.sequences, 2) > 1;
  }));
}

TEST(Scheduler, LogitsThatAreNotFiniteFailOnlyTheirOwnRequest) {
  Trial trial;
  const Asked& bad = trial.Ask(ByteIds("boom!"), 5);
  const Asked& good = trial.Ask(ByteIds("boom"), 5);
  trial.Finish();
  EXPECT_THAT(ErrorOf(*bad.end), HasSubstr("not finite"));
  EXPECT_OK(*good.end);
}

TEST(Scheduler, ALostDeviceIsTheOneFailureThatStopsIt) {
  Trial trial;
  const Asked& one = trial.Ask(Letters(5, 1), 5);
  trial.model.fail = [] { return absl::UnavailableError("lost"); };
  EXPECT_EQ(ErrorOf(trial.scheduler->Step()), "lost");
  EXPECT_EQ(ErrorOf(*one.end), "lost");
}

TEST(Scheduler, RunningOutOfMemoryFailsTheJobsAndNotTheScheduler) {
  Trial trial;
  trial.Answer(Letters(40, 1), 5);
  trial.model.fail = []() -> absl::Status { throw std::bad_alloc(); };  // While it copies the page that it shares.
  const Asked& unlucky = trial.Answer(Letters(40, 1), 5);
  EXPECT_TRUE(absl::IsResourceExhausted(unlucky.end->status()));
  for (const KvPages& pool : trial.model.pools()) EXPECT_EQ(pool.free_pages(), pool.capacity());
  trial.model.fail = absl::OkStatus;
  EXPECT_EQ(trial.Answer(Letters(40, 1), 5).reply.text.size(), 5);
}

TEST(Scheduler, ALimitOfNoTokensReadsThePromptIntoTheCache) {
  Trial trial;
  for (const int64_t length : {1, 33, 48}) {
    const Asked& empty = trial.Answer(Letters(length, length), 0);
    EXPECT_EQ(Must(*empty.end).finish, Finish::kLength);
    EXPECT_EQ(Must(*empty.end).reply_tokens, 0);
    EXPECT_EQ(trial.Answer(empty.prompt + ByteIds("?"), 3).cached(), length);
  }
}

// Each page is used by as many sequences as have it in their tables, or idle, or free.
void ExpectNoPageLost(std::span<const KvPages> pools) {
  for (const KvPages& pool : pools) {
    std::set<int32_t> in_tables(pool.table().begin(), pool.table().end());
    in_tables.erase(KvPages::kNoPage);
    ASSERT_EQ(pool.used_pages(), std::ssize(in_tables));
    ASSERT_GE(pool.idle_pages(), 0);
    ASSERT_LE(pool.high_water(), pool.capacity());
  }
}

TEST(Scheduler, RandomArrivalsCancellationsEvictionsAndFailuresLeakNoPageAndReadNoStaleOne) {
  const char* asked_for = std::getenv("RANDOM_SCHEDULES");
  SchedulerStats total;
  for (int seed = 0; seed < (asked_for == nullptr ? 20 : std::stoi(asked_for)) && !HasFailure(); ++seed) {
    SCOPED_TRACE(Cat("seed ", seed));
    std::mt19937 random(seed);
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    const std::vector<int64_t> windows[] = {{0, 24}, {0}, {40}, {0, 7, 64}};
    const bool is_chat = seed % 5 == 4;  // One sequence and one tenant, as in `gemcut run`.
    Trial trial(
        {windows[seed % 4], below(3) * below(12), static_cast<int32_t>(is_chat ? 1 : 1 + below(6)), 1 + below(70),
         below(4) != 0, 3 + below(90), is_chat ? PrefixCaching::kLatest : PrefixCaching::kShared},
        /*speculates=*/below(2) == 0);
    trial.model.fail = [&] {
      if (seed % 3 == 0 && below(100) == 0) throw std::bad_alloc();
      return below(150) == 0 ? absl::ResourceExhaustedError("no memory") : absl::OkStatus();
    };
    const auto any_earlier = [&]() -> Asked& {
      return *std::next(trial.asked.begin(), below(std::ssize(trial.asked)));
    };

    while (trial.asked.size() < 20 || !trial.scheduler->is_idle()) {
      if (trial.asked.size() < 20 && below(12) == 0) {
        Ids start = trial.asked.empty() || below(3) == 0 ? Ids() : any_earlier().whole();
        start.resize(std::min<int64_t>(std::ssize(start), below(300)));
        trial.owner.tenant = below(4) == 0 && !is_chat ? "other" : "";
        trial.Ask(start + Letters(below(20) + (start.empty() ? 1 : 0), below(3)), 1 + below(below(2) == 0 ? 20 : 200),
                  below(2) == 0 ? 0 : 2, below(8) != 0);
      }
      Asked* leaving = !trial.asked.empty() && below(40) == 0 ? &any_earlier() : nullptr;
      if (leaving != nullptr) leaving->is_cancelled = true;
      trial.Step();
      ASSERT_TRUE(leaving == nullptr || leaving->end);
      ASSERT_NO_FATAL_FAILURE(ExpectNoPageLost(trial.model.pools()));
    }
    const SchedulerStats stats = trial.scheduler->stats();
    EXPECT_THAT(stats.pools, Each(Field(&SchedulerStats::Pool::used, 0)));
    for (const Asked& one : trial.asked) EXPECT_TRUE(one.end);
    trial.scheduler.reset();
    for (const KvPages& pool : trial.model.pools()) EXPECT_EQ(pool.free_pages(), pool.capacity());
    total.preemptions += stats.preemptions;
    total.cached_tokens += stats.cached_tokens;
    total.accepted_drafts += stats.accepted_drafts;
  }
  EXPECT_GT(std::min({total.preemptions, total.cached_tokens, total.accepted_drafts}), 0);
}

}  // namespace
}  // namespace gemcut
