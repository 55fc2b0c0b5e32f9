// Sequences that share a step but not a position.
#include <bit>
#include <cmath>

#include "runtime/executor/executor.h"
#include "tests/support/compiler/support.h"
#include "tools/driver/cases/module_text.h"
#include "tools/driver/compile_module.h"

namespace gemcut::cpu {
namespace {

constexpr int64_t kWidth = 64;
constexpr int64_t kVocabulary = 100;
constexpr int32_t kReplyTokens = 5;
// Within a page, on both sides of a page's end, and far past the sliding window.
constexpr std::array<int32_t, 8> kPromptTokens = {150, 1, 62, 64, 7, 127, 33, 65};

Term Layer(ModuleText& m, const Term& x, int64_t window) {
  const Term normed = m.RmsNorm(x, m.Vector(m.Uniform(kWidth)));
  const Term angles = m.Angles(m.Uniform(8, 0.01, 1));
  const auto project = [&](int64_t heads) {
    return m.Reshape(m.Linear(normed, m.Matrix("q4_0", heads * 16, kWidth)), heads);
  };
  const Term queries = m.Rope(project(4), angles, false);
  const Term keys = m.Rope(project(2), angles, false);
  const Term attended = m.Attend(queries, keys, project(2), {2, 2, 16, window, "f16"});
  return m.Binary("add", x, m.Reshape(attended, 0));
}

void AddRow(Batch& batch, int32_t slot, int32_t sequence, int32_t position) {
  batch.tokens.push_back((37 * sequence + 11 * position) % ModuleText::kTokens);
  batch.positions.push_back(position);
  batch.sequences.push_back(slot);
}

// Prefills each of `sequences` by itself, and decodes them together. Gives the bits of each one's logits.
std::vector<std::vector<uint32_t>> Decode(const std::shared_ptr<const Artifact>& artifact,
                                          const std::vector<int32_t>& sequences) {
  const auto executor = Must(Executor::Create(artifact, {Must(StartThreads(2)), std::ssize(sequences), 192}));
  const schema::EntryPoint& entry = *Must(executor->FindEntry("step"));
  for (int32_t slot = 0; slot < std::ssize(sequences); ++slot) {
    Batch prompt;
    for (int32_t i = 0; i < kPromptTokens[sequences[slot]]; ++i) AddRow(prompt, slot, sequences[slot], i);
    Must(executor->Run(entry, prompt));
  }
  std::vector<std::vector<uint32_t>> bits(sequences.size());
  for (int32_t step = 0; step < kReplyTokens; ++step) {
    Batch batch;
    for (int32_t slot = 0; slot < std::ssize(sequences); ++slot) {
      AddRow(batch, slot, sequences[slot], kPromptTokens[sequences[slot]] + step);
      executor->cache().Trim(slot, batch.positions.back(), 0);
    }
    batch.wanted = batch.sequences;
    const float* logits = Must(executor->Run(entry, batch));
    for (int64_t i = 0; i < std::ssize(sequences) * kVocabulary; ++i) {
      EXPECT_TRUE(std::isnormal(logits[i]));
      bits[i / kVocabulary].push_back(std::bit_cast<uint32_t>(logits[i]));
    }
  }
  return bits;
}

TEST(Sequences, EightOfDifferentLengthsDecodeTogetherToTheBitsOfEachAlone) {
  ModuleText m;
  const Term hidden = Layer(m, Layer(m, m.Input(kWidth), /*window=*/20), /*window=*/0);
  m.Return("step", m.Linear(hidden, m.Matrix("q8_0", kVocabulary, kWidth)));
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "layers.gemcut";
  const ArtifactContents contents = SyntheticContents("layers", m.weights());
  ASSERT_OK(CompileModule(*Parse(m.text()), contents, {.targets = {Must(FindTarget("native"))}, .output = path}));
  const auto artifact = Must(Artifact::Open(path));

  const auto together = Decode(artifact, {0, 1, 2, 3, 4, 5, 6, 7});
  for (int32_t sequence = 0; sequence < 8; ++sequence) {
    EXPECT_EQ(together[sequence], Decode(artifact, {sequence}).front()) << sequence;
  }
}

}  // namespace
}  // namespace gemcut::cpu
