// Graphs that no model has: fused, unfused and the reference must agree on each.
#include "runtime/executor/executor.h"
#include "runtime/platform/arithmetic.h"
#include "tests/support/compiler/support.h"
#include "tools/debug/verify/difference/difference.h"
#include "tools/driver/cases/module_text.h"
#include "tools/driver/compile_module.h"
#include "tools/driver/run_passes.h"

namespace gemcut {
namespace {

// Each op reads any earlier values, so some intermediates of a pattern are read twice, and some results never.
class RandomGraph {
 public:
  explicit RandomGraph(ModuleText& m) : m_(m), values_{m.Input(Width())} {
    for (int ops = m.Between(6, 12); ops > 0; --ops) {
      const Term x = Any();
      values_.push_back(Grow(x));
    }
  }

  Term Result() {
    const Term last = Project(values_.back(), 64);
    return m_.Binary("add", last, Project(Any(), 64));
  }

 private:
  int64_t Width() { return 32 * m_.Between(1, 3); }
  bool Coin() { return m_.Between(0, 1) == 1; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[m_.Between(0, static_cast<int>(choices.size()) - 1)];
  }

  Term Any() { return Coin() ? values_.back() : values_[m_.Between(0, static_cast<int>(values_.size()) - 1)]; }

  Term Like(const Term& x) {
    const Term other = Any();
    return other.width == x.width ? other : Project(other, x.width);
  }

  Term Project(const Term& x, int64_t width) {
    return m_.Linear(x, m_.Matrix(OneOf({"bf16", "q4_0", "q8_0"}), width, x.width));
  }

  Term Norm(Term x) {
    const bool centres = Coin();
    if (centres) x = m_.Binary("sub", x, m_.Mean(x));
    const Term square = m_.Binary("mul", x, x);
    if (m_.Between(0, 3) == 0) values_.push_back(square);
    x = m_.Binary("mul", x, m_.Unary("rsqrt", m_.By("shift", m_.Mean(square), 0.01)));
    if (Coin()) values_.push_back(x);
    x = m_.Binary("mul", x, m_.Vector(m_.Uniform(x.width)));
    return centres ? m_.Binary("add", x, m_.Vector(m_.Uniform(x.width))) : x;
  }

  Term Attention(const Term& x) {
    const ModuleText::Attention shape = {1, m_.Between(1, 2), 32, OneOf({0, 3}), "f32", OneOf({0.0f, 2.0f})};
    const Term angles = m_.Angles(m_.Uniform(16, 0.01, 1));
    const Term queries = m_.Rope(m_.Reshape(Project(x, 32 * shape.group), shape.group), angles, Coin());
    const Term keys = m_.Reshape(Project(x, 32), 1);
    return m_.Reshape(m_.Attend(queries, keys, m_.Reshape(Project(Any(), 32), 1), shape), 0);
  }

  Term Experts(const Term& x) {
    const auto [choices, shares] = m_.Route(m_.Linear(x, m_.Matrix("f32", 4, x.width)), 2);
    return m_.SumHeads(m_.Binary("mul", m_.Linear(x, m_.Stack("q4_0", 4, Width(), x.width), choices), shares));
  }

  Term Grow(const Term& x) {
    switch (m_.Between(0, 8)) {
      case 0:
        return m_.Unary(OneOf({"silu", "gelu_tanh", "gelu_erf", "tanh"}), x);
      case 1:
        return m_.By(OneOf({"scale", "shift"}), x, 0.75);
      case 2:
        return m_.Binary(OneOf({"add", "mul"}), x, Like(x));
      case 3:
      case 4:
        return Norm(x);
      case 5:
        return Attention(x);
      case 6:
        return Experts(x);
      default:
        return Project(x, Width());
    }
  }

  ModuleText& m_;
  std::vector<Term> values_;
};

constexpr int32_t kSequenceTokens = 5;

// Sequences of five tokens, of which every other row is wanted.
Batch SomeRows(int32_t sequences) {
  Batch batch;
  for (int32_t row = 0; row < sequences * kSequenceTokens; ++row) {
    batch.tokens.push_back(row * 37 % ModuleText::kTokens);
    batch.positions.push_back(row % kSequenceTokens);
    batch.sequences.push_back(row / kSequenceTokens);
    if (row % 2 == 0) batch.wanted.push_back(row);
  }
  return batch;
}

// $RANDOM_GRAPHS_DEVICE names a GPU's API, for a run under tests/gpus/run.sh.
std::string DeviceOfGraphs() {
  const char* asked = std::getenv("RANDOM_GRAPHS_DEVICE");
  return asked == nullptr ? "cpu" : asked;
}

bool RoundsToHalves(const Executor& executor, const schema::EntryPoint& entry, const Batch& batch) {
  return std::ranges::any_of(*entry.dispatches(), [&](const schema::Dispatch* dispatch) {
    return executor.RoundsToHalves(*dispatch, {std::ssize(batch.tokens), std::ssize(batch.wanted), 0, 0});
  });
}

class RandomGraphs : public testing::TestWithParam<int> {};

TEST_P(RandomGraphs, FusedUnfusedAndTheReferenceAgree) {
  ModuleText m(GetParam());
  const bool rounds = GetParam() % 2 == 1;
  const std::string activations = Cat("gemcut.activations = \"", rounds ? "int8" : "f32", "\"");
  const Term result = RandomGraph(m).Result();
  m.Return("fused", result, activations);
  m.Return("unfused", result, activations + ", gemcut.fusions = []");

  const ScratchFolder folder;
  const ModuleOptions options = {.targets = Must(cpu::FindTargets("native")),
                                 .devices = {DeviceOfGraphs()},
                                 .output = folder.path() / "random.gemcut"};
  const ArtifactContents contents = SyntheticContents("random", m.weights());
  ASSERT_OK(CompileModule(*Parse(m.text()), contents, options));
  // A GPU has other kernels for each range of rows.
  const std::vector<int32_t> sizes = DeviceOfGraphs() == "cpu" ? std::vector{7} : std::vector{3, 6, 7, 21, 56};
  const auto executor = Must(
      Executor::Create(Must(Artifact::Open(options.output)), {Must(StartThreads(1)), sizes.back(), kSequenceTokens}));
  ASSERT_EQ(executor->gpu() == nullptr, DeviceOfGraphs() == "cpu");

  const Module plain = ReferenceGraph(*Parse(m.text()));
  for (const int32_t sequences : sizes) {
    const Batch batch = SomeRows(sequences);
    verify::Tensor expected(std::ssize(batch.wanted), 1, result.width), actual = expected;
    expected.values = Must(reference::Interpreter(*plain, m.weights())
                               .Run("unfused", {batch.tokens, batch.positions, batch.sequences, batch.wanted}));
    for (const char* name : {"fused", "unfused"}) {
      SCOPED_TRACE(Cat(name, ", ", batch.tokens.size(), " rows"));
      const schema::EntryPoint& entry = *Must(executor->FindEntry(name));
      std::copy_n(Must(executor->Run(entry, batch)), actual.values.size(), actual.values.begin());
      std::vector<double> errors = verify::RowErrors(actual, expected);
      std::ranges::sort(errors);
      // A tie of int8 may go either way, which moves the three wanted rows of a sequence by a part of a step.
      const int64_t moved = rounds ? 3 * CeilDiv(sequences, 7) : 0;
      const double error = errors[errors.size() - 1 - moved];
      if (RoundsToHalves(*executor, entry, batch)) {
        // Through f16, any row may land a step of int8 away, and a few may then choose another expert.
        EXPECT_LT(error, 0.02) << m.text();
        EXPECT_TRUE(std::isfinite(errors.back()));
      } else {
        EXPECT_LT(error, 2e-5) << m.text();
        EXPECT_LT(errors.back(), 0.02);
      }
    }
  }
}

// $RANDOM_GRAPHS asks for more.
int CountOfGraphs() {
  int count = 0;
  const char* asked = std::getenv("RANDOM_GRAPHS");
  return asked != nullptr && absl::SimpleAtoi(asked, &count) ? count : 12;
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, testing::Range(0, CountOfGraphs()));

}  // namespace
}  // namespace gemcut
