// The choices that tuning makes, from planted times and results.
#include <cstring>

#include "runtime/tuning/outputs.h"
#include "runtime/tuning/tasks.h"
#include "runtime/tuning/time_limit.h"
#include "runtime/tuning/verdict.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

std::vector<std::string> Faults(std::vector<Candidate> candidates, bool are_compared = true) {
  EXPECT_EQ(DropDissenters(candidates), are_compared);
  std::vector<std::string> faults(candidates.size());
  std::ranges::transform(candidates, faults.begin(), &Candidate::fault);
  return faults;
}

Candidate InGroups(const char* name, std::vector<int> groups) {
  return {.schedule = name, .groups = std::move(groups)};
}

TEST(Verdict, EvenTheDefaultIsDroppedWhereTheOthersAgreeInAnyTrial) {
  EXPECT_THAT(Faults({InGroups("a", {0, 0}), InGroups("b", {0, 1}), InGroups("c", {0, 1})}),
              ElementsAre("its results differ from the others'", "", ""));
  EXPECT_THAT(Faults({InGroups("a", {OutputGroups::kNotFinite}), InGroups("b", {0})}),
              ElementsAre("its results are not finite", ""));
}

TEST(Verdict, OfTwoThatDisagreeTheDefaultStaysAndOneThatIsDroppedHasNoVote) {
  EXPECT_THAT(Faults({InGroups("a", {0}), InGroups("b", {1}), {.schedule = "c", .fault = "refused", .groups = {1}}}),
              ElementsAre("", testing::HasSubstr("those of \"a\", and either may be"), "refused"));
}

TEST(Verdict, NothingIsLearntWhereNoResultIsFinite) {
  EXPECT_THAT(Faults({InGroups("a", {OutputGroups::kNotFinite}), InGroups("b", {OutputGroups::kNotFinite})}, false),
              ElementsAre("", ""));
}

TEST(Verdict, TheQuickestOverAllTrialsWinsIfItIsSoundAndClearlyAhead) {
  const auto winner = [](const std::vector<Candidate>& candidates) {
    const Candidate* best = Quickest(candidates, std::vector{1.0, 1.0 / 16});
    return best == nullptr ? "none" : best->schedule;
  };
  const Candidate first = {.schedule = "first", .seconds = {100, 160}};
  EXPECT_EQ(winner({first, {.schedule = "b", .seconds = {80, 320}}}), "b");
  EXPECT_EQ(winner({first, {.schedule = "b", .seconds = {80, 640}}}), "first");
  EXPECT_EQ(winner({first, {.schedule = "b", .seconds = {98, 160}}}), "first");
  EXPECT_EQ(winner({first, {.schedule = "b", .fault = "wrong", .seconds = {1, 1}}}), "first");
  EXPECT_EQ(winner({{.schedule = "a", .fault = "wrong"}, {.schedule = "b"}, {.schedule = "c"}}), "b");
  EXPECT_EQ(winner({{.schedule = "a", .fault = "wrong"}}), "none");
}

TEST(OutputGroups, RoundingJoinsAGroupAndAFaultInOneRowDoesNot) {
  constexpr int64_t kWidth = 4096;
  Output right = {std::vector<float>(64 * kWidth), kWidth};
  for (size_t i = 0; i < right.values.size(); ++i) {
    right.values[i] = std::sin(static_cast<float>(i)) * (i < kWidth ? 1e-3F : 1e3F);
  }
  OutputGroups groups;
  const auto group_after = [&](auto change) {
    Output output = right;
    change(output.values);
    return groups.Add({output});
  };
  EXPECT_EQ(group_after([](auto&) {}), 0);
  EXPECT_EQ(group_after([](auto& x) {
              for (size_t i = kWidth; i < x.size(); ++i) x[i] += 1e3F / 127;
            }),
            0);
  EXPECT_EQ(group_after([](auto& x) { x[2] = 0; }), 1);
  EXPECT_EQ(group_after([](auto& x) {
              for (size_t i = 0; i < kWidth; ++i) x[i] *= 1.04F;
            }),
            2);
  EXPECT_EQ(group_after([](auto& x) { x[2] = 0; }), 1);
  EXPECT_EQ(group_after([](auto& x) { x.back() = NAN; }), OutputGroups::kNotFinite);
}

TEST(Outputs, AQuantizedLineIsItsCodesTimesTheirScales) {
  struct Line {
    std::array<int8_t, 32> codes;
    float scale;
    std::array<uint32_t, 3> sums_and_padding;
  };
  const std::array<Line, 2> lines = {{{{-3, 127}, 0.5F, {9, 9, 9}}, {{5}, 2, {9, 9, 9}}}};
  const Output output =
      ReadOutput("tensor<?x2x32x!gemcut.q8, #gemcut.wanted>", std::as_bytes(std::span(lines)).data(), 1);
  ASSERT_EQ(output.width, 64);
  EXPECT_THAT((std::array{output.values[0], output.values[1], output.values[32]}), ElementsAre(-1.5, 63.5, 10));
}

TEST(TimeLimit, StopsWhileTheLongestPieceWouldStillEndInTime) {
  for (const double longest : {0.001, 0.4, 3.0}) {
    TimeLimit limit(20);
    double now = 0;
    for (int piece = 0; limit.AllowsMore(now); ++piece) now += piece % 7 == 1 ? longest : 0.001;
    EXPECT_THAT(now, testing::AllOf(testing::Le(20), testing::Ge(18 - 2 * longest)));
  }
}

// Three products and attention, each with the schedules a, b and c, of which c lacks a variant for 2 to 16 rows.
class TuningTasks : public testing::Test {
 protected:
  TuningTasks() {
    schema::TargetT target;
    target.device = "vulkan";
    target.image = std::make_unique<schema::Section>();
    for (const char* name : {"tiny", "narrow", "wide", "attention"}) {
      schema::KernelT& kernel = *target.kernels.emplace_back(std::make_unique<schema::KernelT>());
      kernel.name = name;
      for (const uint32_t rows : {1, 16, 64, 0}) {
        for (const std::string schedule : {"a", "b", "c"}) {
          if (rows == 16 && schedule == "c") continue;
          schema::VariantT& variant = *kernel.variants.emplace_back(std::make_unique<schema::VariantT>());
          variant.max_rows = rows;
          variant.schedule = schedule;
          variant.batch_invariant = rows == 1 || rows == 16;
        }
      }
    }
    for (const EntryKind kind : {EntryKind::Prefill, EntryKind::Decode}) {
      schema::EntryPointT& entry = *target.entry_points.emplace_back(std::make_unique<schema::EntryPointT>());
      entry.kind = kind;
      for (const uint64_t products : {10, 100'000, 900'000, 0}) {
        schema::DispatchT& dispatch = *entry.dispatches.emplace_back(std::make_unique<schema::DispatchT>());
        dispatch.kernel = entry.dispatches.size() - 1;
        dispatch.grid = std::make_unique<schema::Grid>();
        dispatch.products = products;
        dispatch.products_per_key = products == 0 ? 1 : 0;
      }
    }
    builder_.Finish(schema::Target::Pack(builder_, &target));
  }

  const schema::Target& target() const { return *flatbuffers::GetRoot<schema::Target>(builder_.GetBufferPointer()); }

  // Each as its kernel, its schedules, and its trials' rows and depths.
  std::vector<std::string> List(Reach reach, int64_t rows_that_fit = kManyRows) const {
    std::vector<std::string> lines;
    const auto fits = [&](const TrialStep& step) { return step.rows <= rows_that_fit; };
    for (const TuningTask& task : ListTuningTasks(target(), {}, reach, fits)) {
      std::string& line = lines.emplace_back(task.kernel->name()->str() + " ");
      for (const std::string& schedule : task.schedules) line += schedule;
      for (const Trial& trial : task.trials) line += Cat(" ", trial.step.rows, "@", trial.step.depth);
    }
    return lines;
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

TEST_F(TuningTasks, DecodeComesFirstThenTheMostRowsThenFewerAndSmallPartsLast) {
  EXPECT_THAT(List({512, 4608}),
              ElementsAre("wide ab 1@128 16@128", "narrow ab 1@128 16@128", "attention ab 1@128 1@4096 16@128 16@4096",
                          "wide abc 512@128", "narrow abc 512@128", "attention abc 512@128 512@4096", "wide abc 64@128",
                          "narrow abc 64@128", "attention abc 64@128 64@4096", "tiny ab 1@128 16@128",
                          "tiny abc 512@128", "tiny abc 64@128"));
}

TEST_F(TuningTasks, TrialsKeepToTheContextAndTheMemory) {
  EXPECT_THAT(List({40, 40}), testing::AllOf(testing::SizeIs(8), testing::Contains("wide abc 40@0"),
                                             testing::Contains("attention ab 1@39 16@24")));
  EXPECT_THAT(List({512, 4608}, 200), testing::Contains("wide abc 128@128"));
}

TEST_F(TuningTasks, OneChoiceHoldsForEveryBatchInvariantStepAndNoOther) {
  const ScheduleChoice choice = Schedules{.chosen = {{{"wide", kInvariantRange}, "b"}, {{"wide", 0}, "c"}}}.AsChoice();
  std::string ran;
  for (const int64_t rows : {1, 2, 16, 17, 64, 65}) {
    ran += ChooseVariant(*target().kernels()->Get(2), rows, target(), {}, choice).schedule()->str();
  }
  EXPECT_EQ(ran, "bbbaac");
}

}  // namespace
}  // namespace gemcut
