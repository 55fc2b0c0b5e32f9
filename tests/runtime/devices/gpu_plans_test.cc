// What is worked out for a GPU before it is asked to do anything.
#include "runtime/devices/gpu/command_list.h"
#include "runtime/devices/gpu/memory_plan.h"
#include "runtime/devices/gpu/submission_budget.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

using testing::HasSubstr;

constexpr int64_t kMiB = 1 << 20;

struct NoMemory : GpuBuffer {
  std::byte* mapped() const override { return nullptr; }
};

template <typename T>
T& Add(std::vector<std::unique_ptr<T>>& list) {
  return *list.emplace_back(std::make_unique<T>());
}

// Each launch as its workgroups, each barrier as "|", and each submission's end as ";".
std::string Sketch(std::span<const CommandList::Submission> submissions) {
  std::string sketch;
  for (const CommandList::Submission& submission : submissions) {
    for (const GpuCommand& command : submission.commands) {
      const auto* launch = std::get_if<GpuLaunch>(&command);
      sketch += launch == nullptr ? "| " : Cat(launch->blocks * launch->items, " ");
    }
    sketch += ";";
  }
  return sketch;
}

// One shader, which reads a table and writes a cache.
class GpuPlans : public testing::Test {
 protected:
  GpuPlans() {
    schema::TargetT target;
    target.device = "vulkan";
    target.image = std::make_unique<schema::Section>();
    schema::WeightT& table = Add(target.weights);
    table.name = "embeddings";
    table.offset = 64;
    table.size = 262144 * 2 * 3840;
    table.unit_bytes = kRowsPerUnit * 2 * 3840;
    Add(target.caches).page_bytes = 64 * 4096;
    schema::ShaderT& shader = Add(target.shaders);
    shader.bindings = {{0, false}, {1, true}};
    schema::LaunchT& launch = Add(Add(Add(target.kernels).variants).launches);
    launch.grid = std::make_unique<schema::Grid>();
    launch.takes_ranges = true;
    schema::DispatchT& dispatch = Add(Add(target.entry_points).dispatches);
    dispatch.grid = std::make_unique<schema::Grid>();
    Add(dispatch.bindings).space = schema::Space::Weight;
    Add(dispatch.bindings).space = schema::Space::Cache;
    builder_.Finish(schema::Target::Pack(builder_, &target));
  }

  const schema::Target& target() const { return *flatbuffers::GetRoot<schema::Target>(builder_.GetBufferPointer()); }

  GpuLaunch Launch(int64_t from, int64_t to, int64_t blocks = 1, int64_t items = 1) const {
    return {target().shaders()->Get(0), {{&memory_, from, 10}, {&memory_, to, 10}}, {}, blocks, items};
  }

  GpuTraits gpu = {.max_binding = 128 * kMiB, .max_allocation = 1024 * kMiB, .max_workgroups = 65535};

 private:
  flatbuffers::FlatBufferBuilder builder_;
  NoMemory memory_;
};

TEST_F(GpuPlans, ALargeTableIsCutIntoWholeUnitsWithinBothLimits) {
  const MemoryPlan plan = Must(PlanMemory(target(), gpu, [](int64_t) { return 512; }));
  const int64_t unit = kRowsPerUnit * 2 * 3840;
  int64_t placed = 0;
  std::vector<int64_t> ends(plan.blocks.size());
  for (const Piece& piece : plan.weights.front()) {
    EXPECT_EQ(piece.first_unit * unit, placed);
    EXPECT_LE(piece.size, 128 * kMiB);
    EXPECT_GE(piece.offset, std::exchange(ends[piece.block], piece.offset + piece.size));
    EXPECT_LE(ends[piece.block], plan.blocks[piece.block].size);
    placed += piece.size;
  }
  EXPECT_EQ(placed, 1920 * kMiB);
  EXPECT_EQ(plan.caches.front().size, 128 * kMiB);
  for (const MemoryBlock& block : plan.blocks) EXPECT_LE(block.size, 1024 * kMiB);
}

TEST_F(GpuPlans, MappedWeightsLieWhereTheyAreInSegmentsOfWholePages) {
  gpu.maps_files = true;
  gpu.max_binding = gpu.max_allocation = 480 * kMiB;  // A whole number of units, which leaves no room for a page.
  const MemoryPlan plan = Must(PlanMemory(target(), gpu, [](int64_t) { return 1; }));
  int64_t next = 64;
  for (const Piece& piece : plan.weights.front()) {
    const MemoryBlock& segment = plan.blocks[piece.block];
    EXPECT_EQ(*segment.mapped_from + piece.offset, std::exchange(next, next + piece.size));
    EXPECT_EQ((*segment.mapped_from | segment.size) % 16384, 0);
    EXPECT_THAT(segment.size, testing::AllOf(testing::Ge(piece.offset + piece.size), testing::Le(480 * kMiB)));
  }
  EXPECT_EQ(next, 64 + 1920 * kMiB);
  EXPECT_FALSE(plan.blocks[plan.caches.front().block].mapped_from);
}

TEST_F(GpuPlans, ACachePastABindingIsRefusedWithItsSizeAndTheLimit) {
  const absl::Status status = PlanMemory(target(), gpu, [](int64_t) { return 2048; }).status();
  EXPECT_THAT(std::string(status.message()), testing::AllOf(HasSubstr("536.9 MB"), HasSubstr("134.2 MB")));
}

TEST_F(GpuPlans, ABarrierStandsOnlyBetweenCommandsThatConflict) {
  CommandList list(gpu, 100);
  list.Add(Launch(0, 10), 1);
  list.Add(Launch(0, 20), 1);   // Reads what another reads.
  list.Add(Launch(25, 40), 1);  // Reads what was written.
  list.Add(Launch(60, 30), 1);  // Writes what was read.
  list.Add(Launch(70, 39), 1);  // Writes what was written.
  list.Add(Launch(10, 80), 1);  // Reads what was written before a barrier.
  const auto submissions = std::move(list).Finish();
  EXPECT_EQ(Sketch(submissions), "1 1 | 1 | 1 | 1 1 | ;");
}

TEST_F(GpuPlans, ALongLaunchRunsEachWorkgroupOnceInSubmissionsWithinTheBudget) {
  gpu.max_workgroups = 7;
  for (const int64_t affordable : {1, 5, 30, 1000}) {
    CommandList list(gpu, affordable * 100);
    list.Add(Launch(0, 10, /*blocks=*/9, /*items=*/20), 100);
    std::vector<int> runs(9 * 20);
    for (const CommandList::Submission& submission : std::move(list).Finish()) {
      int64_t workgroups = 0;
      for (const GpuCommand& command : submission.commands) {
        const auto* part = std::get_if<GpuLaunch>(&command);
        if (part == nullptr) continue;
        EXPECT_LE(std::max(part->blocks, part->items), 7);
        for (int64_t i = 0; i < part->blocks * part->items; ++i, ++workgroups) {
          ++runs.at((part->constants.first_block + i / part->items) * 20 + part->constants.first_item +
                    i % part->items);
        }
      }
      EXPECT_LE(workgroups, affordable);
    }
    EXPECT_THAT(runs, testing::Each(1));
  }
}

TEST_F(GpuPlans, PiecesAreEvenAndFillTheGpuAndDoNotWaitForEachOther) {
  gpu.kind = GpuTraits::Kind::kDiscrete;
  const auto cut = [&](int64_t blocks, int64_t items, int64_t affordable) {
    CommandList list(gpu, affordable * 100);
    list.Add(Launch(0, 10, blocks, items), 100);
    list.Add(Launch(10, 20), 0);
    return Sketch(std::move(list).Finish());
  };
  EXPECT_EQ(cut(1, 1001, 1000), "500 ;501 | 1 | ;");
  EXPECT_EQ(cut(32, 8, 16), "256 | 1 | ;");
  EXPECT_EQ(cut(32, 25, 16), "256 ;256 ;288 | 1 | ;");
  EXPECT_EQ(cut(600, 1, 16), "300 ;300 | 1 | ;");
}

// The budget after steps of this much work on a GPU of this rate, and the longest of their submissions.
std::pair<int64_t, double> Settle(SubmissionBudget& budget, int64_t step_work, double rate) {
  double longest = 0;
  for (int step = 0; step < 5; ++step) {
    std::vector<TimedWork> submissions;
    for (int64_t left = step_work; left > 0; left -= budget.work()) {
      const int64_t work = std::min(left, budget.work());
      submissions.push_back({work, static_cast<double>(work) / rate});
      longest = std::max(longest, submissions.back().seconds);
    }
    budget.Note(submissions);
  }
  return {budget.work(), longest};
}

TEST(SubmissionBudget, FollowsTheMeasuredRateWithoutPassingTheTarget) {
  for (const double rate : {1e11, 1e12, 3e13}) {
    SubmissionBudget budget(GpuTraits::Kind::kDiscrete);
    const auto [work, longest] = Settle(budget, int64_t{20} << 40, rate);
    EXPECT_THAT(static_cast<double>(work) / rate, testing::AllOf(testing::Ge(0.05), testing::Le(0.2))) << rate;
    EXPECT_LE(longest, rate == 1e11 ? 0.35 : 0.101) << rate;
  }
}

TEST(SubmissionBudget, StaysWhileNothingIsCutAndRecoversFromAStall) {
  SubmissionBudget budget(GpuTraits::Kind::kIntegrated);
  const int64_t first = budget.work();
  EXPECT_EQ(Settle(budget, first / 2, 1e13).first, first);
  budget.Note({{TimedWork{first, 3600}}});
  EXPECT_EQ(budget.work(), first / 16);
  EXPECT_GE(Settle(budget, first, 1e13).first, first);
}

}  // namespace
}  // namespace gemcut
