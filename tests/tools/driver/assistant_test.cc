// Speculation with a compiled assistant, under a clock that makes guesses cheap, so that many are checked.
#include <map>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/executor/engine.h"
#include "runtime/sampling/sampler.h"
#include "runtime/speculative/assistant_drafter.h"
#include "runtime/speculative/speculator.h"
#include "tests/support/testing.h"
#include "tools/driver/compile_checkpoint.h"

namespace gemcut {
namespace {

using Tokens = std::vector<int32_t>;

const Tokens kPrompt = {2, 17, 5, 80, 33};
constexpr int64_t kLength = 200;  // Several KV pages, and many windows.

const SamplingOptions kGreedy = {.repeat_penalty = 1.3, .temperature = 0};
const SamplingOptions kSeeded = {.temperature = 2, .seed = 3};

std::shared_ptr<const Artifact> CompilePair(const std::string& target) {
  const ScratchFolder folder;
  const CompileRequest request = {.checkpoint = Fixture("models") / target,
                                  .output = folder.path() / "pair.gemcut",
                                  .assistant = Fixture("models") / (target + "_assistant")};
  EXPECT_OK(CompileCheckpoint(request, {}));
  return Must(Artifact::Open(request.output));
}

class WithAssistant : public testing::TestWithParam<std::string> {
 protected:
  static std::unique_ptr<Model> Fresh(int64_t chunk = 512) {
    static std::map<std::string, std::shared_ptr<const Artifact>> artifacts;
    if (!artifacts.contains(GetParam())) artifacts[GetParam()] = CompilePair(GetParam());
    return Must(LoadModel(artifacts[GetParam()], {.pool = Must(StartThreads(1)), .chunk = chunk}));
  }

  static std::vector<float> Draft(Model& model, const Tokens& ahead) {
    const std::span<float> logits = Must(model.Draft(ahead));
    return {logits.begin(), logits.end()};
  }

  static Tokens Plain(const SamplingOptions& sampling) {
    const auto model = Fresh();
    Sampler sampler(sampling);
    Tokens tokens = kPrompt;
    const auto append = [&](int64_t /*index*/, LogitsRow logits) {
      tokens.push_back(sampler.Sample(logits, tokens, std::ssize(kPrompt)));
      return absl::OkStatus();
    };
    EXPECT_OK(model->Extend(kPrompt, {.sink = append}));
    while (std::ssize(tokens) < kLength) {
      EXPECT_OK(model->Extend(Tokens{tokens.back()}, {.entry = Entry::kDecode, .sink = append}));
    }
    return tokens;
  }

  // Continues the first token of `plain`'s reply, checks each step against `plain`, and gives the steps' lengths.
  static std::vector<int64_t> Speculate(const SamplingOptions& sampling, const Tokens& plain, int64_t chunk) {
    const auto model = Fresh(chunk);
    const auto follower = Fresh();  // Never reads a wrong guess.
    Sampler sampler(sampling);
    const auto choose = [&](LogitsRow logits, std::span<const int32_t> history) {
      return sampler.Sample(logits, history, std::ssize(kPrompt));
    };
    // A step takes the same time however many rows it has, and drafting takes none.
    Speculator speculator(std::make_unique<AssistantDrafter>(*model), [&, time = 0.0, read = size_t{0}]() mutable {
      return time += std::exchange(read, model->tokens().size()) == model->tokens().size() ? 0 : 1;
    });
    EXPECT_OK(model->Extend(kPrompt, {}));
    Tokens tokens(plain.begin(), plain.begin() + std::ssize(kPrompt) + 1);
    std::vector<int64_t> steps;
    while (std::ssize(tokens) < kLength && !HasFailure()) {
      const int64_t before = std::ssize(tokens);
      EXPECT_OK(speculator.Advance(*model, tokens, kLength - before, choose, choose));
      steps.push_back(std::ssize(tokens) - before);
      EXPECT_OK(follower->Extend(model->tokens().subspan(follower->tokens().size()), {.entry = Entry::kDecode}));
      EXPECT_THAT(Draft(*model, {tokens.back()}),
                  testing::AllOf(testing::SizeIs(model->vocab_size()), Draft(*follower, {tokens.back()})));
    }
    EXPECT_EQ(tokens, plain);
    return steps;
  }
};

TEST_P(WithAssistant, RightGuessesAreKeptAndWrongOnesLeaveNoTrace) {
  for (const SamplingOptions& sampling : {kGreedy, kSeeded}) {
    const Tokens plain = Plain(sampling);
    for (const int64_t chunk : {512, 2}) {
      const std::vector<int64_t> steps = Speculate(sampling, plain, chunk);
      EXPECT_LT(std::ssize(steps), kLength * 3 / 4);
      EXPECT_GE(std::ranges::max(steps), 3);
      EXPECT_GE(std::ranges::count(steps, 1), 5);
    }
  }
}

TEST_P(WithAssistant, AGuessDependsOnlyOnTheTokensBeforeIt) {
  const auto model = Fresh();
  ASSERT_OK(model->Extend(kPrompt, {}));
  const std::vector<float> at_once = Draft(*model, {7, 8, 9});
  EXPECT_NE(Draft(*model, {7, 10, 9}), at_once);
  EXPECT_EQ(Draft(*model, {7, 8, 9}), at_once);
  EXPECT_NE(Draft(*model, {7, 8}), at_once);
  EXPECT_EQ(Draft(*model, {7, 8, 9}), at_once);
  EXPECT_EQ(Draft(*model, {7, 8, 9}), at_once);
  EXPECT_THAT(ErrorOf(model->Draft(Tokens{96})), testing::HasSubstr("outside the model's vocabulary"));
}

TEST_P(WithAssistant, ThereIsNoGuessWithoutTheLastTokensState) {
  const auto model = Fresh();
  EXPECT_THAT(Draft(*model, {7}), testing::IsEmpty());
  ASSERT_OK(model->Extend(kPrompt, {}));
  model->Rewind(std::ssize(kPrompt) - 1);
  EXPECT_THAT(Draft(*model, {7}), testing::IsEmpty());
  ASSERT_OK(model->Extend(Tokens{9}, {.wanted = 0}));
  EXPECT_THAT(Draft(*model, {7}), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, WithAssistant, testing::Values("gemma4_e2b", "gemma4_12b"));

}  // namespace
}  // namespace gemcut
