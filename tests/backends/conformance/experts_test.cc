#include <cmath>

#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

TEST_P(Kernels, RoutingPrefersTheHighestScoreAndThenTheLowestIndex) {
  for (const auto [experts, chosen] : {std::pair{1, 1}, {8, 2}, {37, 37}, {128, 8}}) {
    m.Clear();
    std::vector<float> scores = m.Uniform(ModuleText::kTokens * experts, -60, 60);
    for (float& score : scores) score = std::round(score / 8) / 4;  // Many are equal.
    const auto [choices, shares] = m.Route(m.Input(experts, scores), chosen);
    const Term numbers = m.GatherChosen(m.Matrix("f32", experts, 3), 3, choices);
    Add(Cat("shares of ", experts), m.Reshape(shares, 0), {.attributes = kUnfused, .floor = 0});
    Add(Cat("choices of ", experts), m.Reshape(numbers, 0), {.exact = true});
  }
  CheckAll("least");
}

// One row has fewer choices than there are experts, and a whole batch has more, so both numberings of items run.
TEST_P(DotKernels, ExpertsMultiplyTheRowsThatChoseThem) {
  const auto [choices, shares] = m.Route(m.Input(11), 3);
  const Term scales = m.GatherChosen(m.Matrix("f32", 11, 1), 1, choices);
  const Term x = m.Input(23);
  const Term gate = m.Linear(x, m.Stack("bf16", 11, 70, 23), choices);
  const Term up = m.Linear(x, m.Stack("f16", 11, 70, 23), choices);
  const Term wide = m.Binary("mul", m.Unary("silu", gate), m.Binary("mul", up, scales));
  const Term mixed = m.SumHeads(m.Binary("mul", m.Linear(wide, m.Stack("f32", 11, 5, 70), choices), shares));
  Add("fused", mixed);
  Add("unfused", mixed, {.attributes = kUnfused});

  m.Clear();
  const Term chosen = m.Route(m.Input(5), 2).first;
  const Term flat = m.InputClearOfTies(64);
  const Term heads = m.Reshape(m.InputClearOfTies(2 * 64), 2);
  Add("int8 rows", m.Reshape(m.Linear(flat, m.Stack("q4_0", 5, 65, 64), chosen), 0));
  Add("int8 heads", m.Reshape(m.Linear(heads, m.Stack("q4_0", 5, 65, 64), chosen), 0));
  CheckAll("interpreted-nvidia");
  EXPECT_TRUE(Ran("fused", "linear.silu.mul"));
}

// A weight vector orders every head alike, and a table of orders has one for each expert.
TEST_P(Kernels, PermuteReordersRowsAndHeadsAndClampsItsIndices) {
  constexpr int kWidth = 37, kExperts = 5;
  std::vector<float> indices(kExperts * kWidth);
  for (float& index : indices) index = m.Between(-2, kWidth + 1);
  const auto permute = [&](const Term& x, const Term& order, const Term& like) {
    return m.Emit(Cat("permute ", x.name, " by ", order.name, " : ", x.type, ", ", order.type, " -> ", like.type),
                  like.type, like.width);
  };
  const Term shared = m.Vector({indices.begin(), indices.begin() + kWidth});
  const Term own = m.GatherChosen(m.Matrix("f32", kWidth, indices), kWidth, m.Route(m.Input(kExperts), 2).first);
  const Term flat = m.RmsNorm(m.Input(kWidth), m.Vector(m.Uniform(kWidth)));
  const Term heads = m.Reshape(m.Input(2 * kWidth), 2);
  const Term from_flat = permute(permute(flat, shared, flat), own, heads);
  const Term from_heads = permute(permute(heads, shared, heads), own, heads);
  Add("orders", m.Reshape(m.Binary("add", from_flat, from_heads), 0));
  CheckAll();
}

TEST_P(Kernels, AnExpertMayHaveMoreRowsThanABlockOrAListHolds) {
  const Term choices = m.Route(m.Input(16), 15).first;
  Add("4500 slots", m.SumHeads(m.Linear(m.Input(3), m.Stack("f32", 16, 2, 3), choices)));
  m.Clear();
  const Term one = m.Route(m.Input(2), 1).first;
  Add("several items an expert", m.Reshape(m.Linear(m.Input(1100), m.Stack("f16", 2, 130, 1100), one), 0),
      {.lengths = {9}});
  CheckAll("matrices");
}

}  // namespace
}  // namespace gemcut::conformance
