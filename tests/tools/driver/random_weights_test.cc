// The numbers in an artifact of random weights, which no verb shows.
#include "runtime/artifact/random_weights.h"

#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "backends/cpu/panels/layout.h"
#include "backends/gpu/planes/layout.h"
#include "ir/encodings/bounds.h"
#include "runtime/executor/engine.h"
#include "runtime/executor/executor.h"
#include "tests/support/testing.h"
#include "tools/driver/compile_checkpoint.h"

namespace gemcut {
namespace {

constexpr int64_t kBoundRows = 16, kBoundColumns = 1024;

std::vector<std::byte> Mixed(const std::vector<std::byte>& low, const std::vector<std::byte>& high, int64_t size) {
  std::vector<std::byte> pattern = low, mixed(size);
  pattern.insert(pattern.end(), high.begin(), high.end());
  GenerateWeight(pattern, /*seed=*/1, /*offset=*/0, mixed);
  return mixed;
}

double RootMeanSquare(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / values.size());
}

int64_t DifferingBits(const std::vector<std::byte>& a, const std::vector<std::byte>& b) {
  int64_t count = 0;
  for (size_t i = 0; i < a.size(); ++i) count += std::popcount(static_cast<uint8_t>(a[i] ^ b[i]));
  return count;
}

TEST(RandomWeights, HaveTheSizeThatWasAskedAndDistinctRowsInEveryEncoding) {
  constexpr float kRms = 0.06f;
  for (const Encoding& encoding : AllEncodings()) {
    SCOPED_TRACE(encoding.name);
    const auto [low, high] = BoundsOfRandomRows(encoding, kRms, kBoundRows, kBoundColumns);
    std::vector<float> weights(4 * kBoundRows * kBoundColumns);
    Decode(encoding, Mixed(low, high, 4 * std::ssize(low)), weights);
    const double rms = RootMeanSquare(weights);
    EXPECT_NEAR(rms / NearestRms(encoding, kRms), 1, 0.05);
    EXPECT_TRUE(std::ranges::all_of(weights, [](float weight) { return weight == 0 || std::isnormal(weight); }));
    std::set<std::vector<float>> rows;
    for (auto row = weights.begin(); row != weights.end(); row += kBoundColumns) rows.emplace(row, row + kBoundColumns);
    EXPECT_EQ(rows.size(), 4 * kBoundRows);
    if (encoding.is_unscaled_integer()) continue;  // A tensor of scales brings these to size.
    EXPECT_NEAR(std::log(rms / kRms), 0, std::log(1.5));
    EXPECT_NEAR(std::accumulate(weights.begin(), weights.end(), 0.0) / weights.size(), 0, 0.02 * rms);
  }
}

// If a layout stored anything that it computed from the codes, a mixture of its bounds would be of no rows at all.
TEST(RandomWeights, DifferOnlyInTheirCodesInEveryLayout) {
  for (const Encoding& encoding : AllEncodings()) {
    SCOPED_TRACE(encoding.name);
    const RowBounds bounds = BoundsOfRandomRows(encoding, 0.06f, kBoundRows, kBoundColumns);
    const std::vector<std::byte> mixed = Mixed(bounds.low, bounds.high, std::ssize(bounds.low));
    const auto check = [&](auto pack) {
      const auto packed = [&](const std::vector<std::byte>& rows) {
        std::vector<std::byte> panels(2 * rows.size());
        pack(rows, panels.data());
        return panels;
      };
      const auto low = packed(bounds.low), high = packed(bounds.high), between = packed(mixed);
      EXPECT_EQ(DifferingBits(low, high), DifferingBits(bounds.low, bounds.high));
      EXPECT_EQ(DifferingBits(low, between) + DifferingBits(between, high), DifferingBits(low, high));
    };
    check([&](Bytes rows, std::byte* to) { cpu::PackRows(cpu::PanelLayout(encoding), rows, kBoundColumns, to); });
    check([&](Bytes rows, std::byte* to) { gpu::PackRows(gpu::PlaneLayout(encoding, kBoundColumns), rows, to); });
  }
}

TEST(RandomWeights, AreTheSameHoweverTheyAreCutIntoParts) {
  std::vector<std::byte> pattern(2 * 1001), whole(20000), parts(whole.size());
  std::fill(pattern.begin() + 1001, pattern.end() - 1, std::byte{0xFF});
  GenerateWeight(pattern, 7, 0, whole);
  for (int64_t first = 0, size = 1; first < std::ssize(parts); first += size, size = 3 * size + 2) {
    GenerateWeight(pattern, 7, first, std::span(parts).subspan(first, std::min(size, std::ssize(parts) - first)));
  }
  EXPECT_EQ(parts, whole);
  for (size_t last = 1000; last < whole.size(); last += 1001) EXPECT_EQ(whole[last], std::byte{0});
  GenerateWeight(pattern, 8, 0, parts);
  EXPECT_NE(parts, whole);
}

struct DeepModel {
  std::string name, config, quantize;
};

class DeepRandomModel : public testing::TestWithParam<DeepModel> {
 protected:
  static constexpr int kRows = 256, kVocabulary = 2048, kExperts = 16;

  static std::shared_ptr<const Artifact> CompileConfig() {
    const ScratchFolder folder;
    const std::string config = Cat(R"({"hidden_size": 256, "intermediate_size": 128, "num_hidden_layers": 24,
        "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 128, "dtype": "bfloat16", "vocab_size": )",
                                   kVocabulary, R"(, "num_experts": )", kExperts, ", ", GetParam().config, "}");
    EXPECT_OK(CompileCheckpoint({.checkpoint = folder.Write("config.json", config),
                                 .output = folder.path() / "random.gemcut",
                                 .quantize = GetParam().quantize,
                                 .random_weights = true},
                                {}));
    return Must(Artifact::Open(folder.path() / "random.gemcut"));
  }

  // The count of elements in a row of a type such as "tensor<?x2x128xf32>", if they are of that kind.
  static int64_t RowElements(const std::string& type, const std::string& kind) {
    if (!type.starts_with("tensor<?x") || !type.ends_with(Cat("x", kind, ">")) || type.rfind('?') != 7) return 0;
    int64_t count = 1;
    for (size_t x = type.find('x'); std::isdigit(type[x + 1]) != 0; x = type.find('x', x + 1))
      count *= std::stoi(type.substr(x + 1));
    return count;
  }

  static void CheckOrdinary(std::span<const float> values) {
    EXPECT_TRUE(std::ranges::all_of(values, [](float value) { return value == 0 || std::isnormal(value); }));
    EXPECT_THAT(RootMeanSquare(values), testing::AllOf(testing::Gt(1e-3), testing::Lt(30)));
  }

  static void CheckEven(std::span<const int32_t> choices) {
    std::map<int32_t, int64_t> counts;
    for (const int32_t expert : choices) ++counts[expert];
    EXPECT_EQ(counts.size(), kExperts);
    for (const auto& [expert, count] : counts) EXPECT_LT(count, 3 * std::ssize(choices) / kExperts);
  }
};

TEST_P(DeepRandomModel, KeepsOrdinaryValuesChoosesExpertsEvenlyAndTiesNoLogits) {
  const auto artifact = CompileConfig();
  const EngineOptions options = {.pool = Must(StartThreads(1)), .context_size = kRows};
  const auto executor = Must(Executor::Create(artifact, Must(WithDefaults(options, *artifact->manifest().model()))));
  const schema::EntryPoint& entry = *Must(executor->FindEntry(EntryKind::Prefill));
  std::vector<int32_t> tokens(kRows);
  std::iota(tokens.begin(), tokens.end(), 0);
  const Batch batch = ChunkAt(0, tokens);
  ASSERT_OK(executor->Begin(entry, batch));
  int values = 0, routings = 0;
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    SCOPED_TRACE(dispatch->name()->str());
    ASSERT_OK(executor->RunAlone(entry, batch, *dispatch));
    for (const schema::Binding* binding : *dispatch->bindings()) {
      if (!binding->written() || binding->space() != schema::Space::Buffer) continue;
      const std::byte* bytes = executor->buffer(binding->index());
      if (const size_t count = kRows * RowElements(binding->type()->str(), "f32")) {
        CheckOrdinary({reinterpret_cast<const float*>(bytes), count});
        ++values;
      } else if (const size_t choices = kRows * RowElements(binding->type()->str(), "i32")) {
        CheckEven({reinterpret_cast<const int32_t*>(bytes), choices});
        ++routings;
      }
    }
  }
  EXPECT_GT(values, 3 * 23);
  EXPECT_GE(routings, 23);
  const std::span logits(executor->Output(entry, kLogitsOutput), kVocabulary);
  EXPECT_THAT(RootMeanSquare(logits), testing::AllOf(testing::Gt(0.5), testing::Lt(2)));
  EXPECT_GT(std::set(logits.begin(), logits.end()).size(), kVocabulary - 4);
}

INSTANTIATE_TEST_SUITE_P(
    , DeepRandomModel,
    testing::Values(DeepModel{"mixtral", R"("model_type": "mixtral")", "q4_0"},
                    DeepModel{"gemma4", R"("model_type": "gemma4_text", "enable_moe_block": true, "top_k_experts": 2,
                        "moe_intermediate_size": 64, "global_head_dim": 128, "hidden_size_per_layer_input": 0)",
                              ""}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace gemcut
