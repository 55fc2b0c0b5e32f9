// Speculation with a compiled assistant, under a clock that makes drafts cheap, so that many are checked.
#include <map>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/executor/engine.h"
#include "runtime/sampling/sampler.h"
#include "runtime/scheduler/compiled_batch_model.h"
#include "tests/support/byte_tokenizer.h"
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

// Shows a test each call of a drafter, with the logits that it drafts from.
class WatchedDrafter : public Drafter {
 public:
  using Watch = std::function<void(std::span<const int32_t> tokens, std::span<const float> logits)>;

  WatchedDrafter(std::unique_ptr<Drafter> drafter, Watch watch)
      : drafter_(std::move(drafter)), watch_(std::move(watch)) {}

  absl::StatusOr<std::optional<DraftToken>> Next(std::span<const int32_t> tokens, ChooseToken choose) override {
    return drafter_->Next(tokens, [&](LogitsRow logits, std::span<const int32_t> history) {
      watch_(tokens, logits.values);
      return choose(logits, history);
    });
  }

 private:
  std::unique_ptr<Drafter> drafter_;
  Watch watch_;
};

class WithAssistant : public testing::TestWithParam<std::string> {
 protected:
  static std::shared_ptr<const Artifact> Pair() {
    static std::map<std::string, std::shared_ptr<const Artifact>> artifacts;
    if (!artifacts.contains(GetParam())) artifacts[GetParam()] = CompilePair(GetParam());
    return artifacts[GetParam()];
  }

  static std::unique_ptr<Model> Fresh() { return Must(LoadModel(Pair(), {.pool = Must(StartThreads(1))})); }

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
      EXPECT_OK(model->Extend(Tokens{tokens.back()}, {.entry = EntryKind::Decode, .sink = append}));
    }
    return tokens;
  }

  // Checks that each step continues `plain`, and gives the number of tokens that each added.
  static std::vector<int64_t> Speculate(const SamplingOptions& sampling, const Tokens& plain, int64_t chunk) {
    const auto model = Must(LoadBatchModel(Pair(), {.pool = Must(StartThreads(1)), .chunk = chunk}, 1, std::nullopt));
    const auto follower = Fresh();  // It never reads a wrong draft.
    EXPECT_OK(follower->Extend(kPrompt, {}));
    bool is_first_draft = false;
    int checked = 0;
    const auto check = [&](std::span<const int32_t> tokens, std::span<const float> logits) {
      if (!std::exchange(is_first_draft, false)) return;
      ASSERT_THAT(tokens, testing::ElementsAreArray(plain.data(), tokens.size()));
      EXPECT_OK(follower->Extend(tokens.first(tokens.size() - 1).subspan(follower->tokens().size()),
                                 {.entry = EntryKind::Decode}));
      EXPECT_THAT(Draft(*follower, {tokens.back()}), testing::ElementsAreArray(logits.data(), logits.size()));
      ++checked;
    };
    // A step takes the same time however many rows it has, and drafting takes none.
    const auto speculator = [&](int32_t sequence) {
      return std::make_unique<Speculator>(std::make_unique<WatchedDrafter>(model->StartAssistant(sequence), check),
                                          [] { return 0.0; });
    };
    Scheduler scheduler(*model, {.prefix_caching = PrefixCaching::kLatest,
                                 .speculator = speculator,
                                 .clock = [time = 0.0]() mutable { return ++time; }});
    const CompletionOptions options = {
        .sampling = sampling, .max_tokens = kLength - std::ssize(kPrompt), .logprobs = 0};
    Tokens tokens = kPrompt;
    std::vector<int64_t> steps;
    const auto on_delta = [&](const Delta& delta) {
      for (const Logprobs& token : delta.logprobs) tokens.push_back(token.chosen.id);
      steps.push_back(std::ssize(delta.logprobs));
    };
    scheduler.Add({.completion = {ByteTokenizer(), {kPrompt}, options, kLength},
                   .on_delta = on_delta,
                   .on_end = [](const absl::StatusOr<Outcome>& end) { EXPECT_OK(end); }});
    while (!scheduler.is_idle()) {
      is_first_draft = true;
      EXPECT_OK(scheduler.Step());
    }
    EXPECT_EQ(tokens, plain);
    EXPECT_GT(checked, std::ssize(steps) / 2);
    return steps;
  }
};

TEST_P(WithAssistant, RightDraftsAreKeptAndWrongOnesLeaveNoTrace) {
  for (const SamplingOptions& sampling : {kGreedy, kSeeded}) {
    const Tokens plain = Plain(sampling);
    for (const int64_t chunk : {512, 3}) {
      const std::vector<int64_t> steps = Speculate(sampling, plain, chunk);
      EXPECT_LT(std::ssize(steps), kLength * 3 / 4);
      EXPECT_GE(std::ranges::max(steps), 3);
      EXPECT_GE(std::ranges::count(steps, 1), 5);
    }
  }
}

TEST_P(WithAssistant, ADraftDependsOnlyOnTheTokensBeforeIt) {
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

TEST_P(WithAssistant, ThereIsNoDraftWithoutTheLastTokensState) {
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
