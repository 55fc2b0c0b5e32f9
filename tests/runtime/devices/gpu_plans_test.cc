// What is worked out for a GPU before it is asked to do anything.
#include "runtime/devices/gpu/command_list.h"
#include "runtime/devices/gpu/memory_plan.h"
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
  CommandList list(gpu);
  list.Add(Launch(0, 10), 1);
  list.Add(Launch(0, 20), 1);   // Reads what another reads.
  list.Add(Launch(25, 40), 1);  // Reads what was written.
  list.Add(Launch(60, 30), 1);  // Writes what was read.
  list.Add(Launch(70, 39), 1);  // Writes what was written.
  list.Add(Launch(10, 80), 1);  // Reads what was written before a barrier.
  const auto submissions = std::move(list).Finish();
  ASSERT_EQ(submissions.size(), 1);
  std::string kinds;
  for (const GpuCommand& command : submissions.front())
    kinds += std::holds_alternative<GpuBarrier>(command) ? '|' : 'L';
  EXPECT_EQ(kinds, "LL|L|L|LL|");
}

TEST_F(GpuPlans, ALongLaunchRunsEachWorkgroupOnceInSubmissionsWithinTheBudget) {
  gpu.max_workgroups = 7;
  for (const int64_t affordable : {1, 5, 30, 1000}) {
    CommandList list(gpu);
    list.Add(Launch(0, 10, /*blocks=*/9, /*items=*/20), WorkPerSubmission(gpu) / affordable);
    std::vector<int> runs(9 * 20);
    for (const std::vector<GpuCommand>& submission : std::move(list).Finish()) {
      int64_t workgroups = 0;
      for (const GpuCommand& command : submission) {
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

}  // namespace
}  // namespace gemcut
