#include "runtime/executor/kv_budget.h"

#include "runtime/executor/engine.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

// The default context of a server for Mistral 7B's weights and caches, with a context of 131,072.
int64_t ServedContext(int64_t gigabytes, int64_t kv_bytes = 0) {
  schema::TargetT target;
  target.page_tokens = kPageTokens;
  target.image = std::make_unique<schema::Section>();
  target.weights.emplace_back(std::make_unique<schema::WeightT>())->size = 4'370'000'000;
  for (int layer = 0; layer < 32; ++layer)
    target.caches.push_back(
        std::make_unique<schema::CacheT>(schema::CacheT{.page_bytes = kPageTokens * 8 * 128 * 2 * 2}));
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Target::Pack(builder, &target));
  const StepOptions asked = {.sequences = 16,
                             .context_size = 131072,
                             .least_context = kLeastDefaultContext,
                             .chunk = kDefaultChunk,
                             .pool_bytes = kv_bytes};
  const auto* packed = flatbuffers::GetRoot<schema::Target>(builder.GetBufferPointer());
  return Must(WithPoolSized(asked, *packed, gigabytes * 1'000'000'000)).context_size;
}

TEST(KvBudget, TheDefaultContextHoldsAnAgentsPromptWhereverTheWeightsLeaveRoom) {
  EXPECT_EQ(ServedContext(128), 131072);
  EXPECT_EQ(ServedContext(32), 32768);  // Past that, a quarter of the memory is the limit.
  EXPECT_EQ(ServedContext(12), 32768);
  EXPECT_EQ(ServedContext(10), 24576);
  EXPECT_EQ(ServedContext(8), 8192);
  EXPECT_EQ(ServedContext(128, /*kv_bytes=*/3'500'000'000), 24576);
}

}  // namespace
}  // namespace gemcut
