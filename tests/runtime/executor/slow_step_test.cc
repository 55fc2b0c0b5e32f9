#include "runtime/executor/executor.h"
#include "tests/support/old_artifact.h"

namespace gemcut {
namespace {

TEST(SlowStep, GivesTheSameBitsWithAnotherSequencesStepsBetweenItsDispatches) {
  SKIP_UNLESS_OLD_ARTIFACT_RUNS();
  const std::vector<int32_t> block = {5, 9, 2, 71, 33, 8, 14}, next = {3};
  const auto logits_after = [&](bool is_slow) {
    const auto executor =
        Must(Executor::Create(OldArtifact(), {.pool = Must(StartThreads(1)), .sequences = 2, .context_size = 64}));
    const schema::EntryPoint& entry = *Must(executor->FindEntry(EntryKind::Prefill));
    Executor::SlowStep step = {ChunkAt(0, block, 0)};
    Batch other = ChunkAt(0, std::vector<int32_t>(block.size(), 40));
    std::ranges::fill(other.sequences, 1);
    if (!is_slow) Must(executor->Run(entry, step.batch));
    int slices = 1;
    for (; is_slow && !Must(executor->Continue(entry, step, 0)); ++slices) Must(executor->Run(entry, other));
    EXPECT_EQ(slices, is_slow ? entry.dispatches()->size() : 1);
    const float* logits = Must(executor->Run(entry, ChunkAt(std::ssize(block), next)));
    return std::vector(logits, logits + FirstOutput(entry).width());
  };
  EXPECT_EQ(logits_after(true), logits_after(false));
}

}  // namespace
}  // namespace gemcut
