#include <cmath>

#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

TEST_P(Kernels, EachRowOpRunsAloneOnAnOddWidth) {
  constexpr int64_t kWidth = 37;
  const CaseOptions alone = {.attributes = kUnfused};
  const Term x = m.Input(kWidth);
  const Term y = m.Input(kWidth);
  const Term gain = m.Vector(m.Uniform(kWidth));
  const Term bias = m.Vector(m.Uniform(kWidth));
  for (const char* op : {"scale", "shift"}) Add(op, m.By(op, x, -0.3), alone);
  for (const char* op : {"add", "sub", "mul", "min", "max"}) Add(op, m.Binary(op, x, y), alone);
  Add("div", m.Binary("div", x, m.By("shift", y, 2)), alone);
  Add("times a folded weight", m.Binary("mul", x, m.By("shift", m.By("scale", gain, 2), 1)), alone);
  Add("mean", m.Mean(x), alone);
  Add("less a number for each row", m.Binary("sub", x, m.Mean(y)), alone);
  Add("rms_norm", m.RmsNorm(x, gain), alone);
  Add("rms_norm with no gain", m.Emit(Cat("rms_norm ", x.name, " eps 0.5 : ", x.type), x.type, kWidth), alone);
  Add("times one weight", m.Binary("mul", x, m.Vector({-0.3})), alone);
  const std::string one = "tensor<?x1xf32>";
  const Term steps = m.Vector({2, 3, 5});
  Add("by_position", m.Emit(Cat("by_position %p, ", steps.name, " every 7 : !ids, ", steps.type, " -> ", one), one, 1),
      alone);
  Add("layer_norm", m.LayerNorm(m.By("shift", x, 3), gain, bias), alone);

  m.Clear();
  const Term heads = m.Reshape(m.Input(3 * 11), 3);
  Add("times a number for each head", m.Reshape(m.Binary("mul", heads, m.Mean(heads, 3)), 0), alone);
  const std::string head = "tensor<?x11xf32>";
  Add("take_head", m.Emit(Cat("take_head 2 of ", heads.name, " : ", heads.type, " -> ", head), head, 11), alone);
  Add("plus a weight for each head", m.Reshape(m.Binary("add", heads, m.Vector(m.Uniform(11))), 0), alone);
  CheckAll("debian");
}

TEST_P(Kernels, RowOpsRunTogetherOnAnyWidth) {
  const std::vector<std::pair<int, int>> shapes = {
      {0, 1}, {0, 7}, {0, 64}, {0, 1153}, {5, 1}, {0, m.Between(65, 999)}, {m.Between(2, 9), m.Between(2, 63)}};
  for (const auto [heads, size] : shapes) {
    m.Clear();
    const int64_t width = std::max(heads, 1) * size;
    const Term x = m.Reshape(m.Input(width), heads);
    const Term gain = m.Vector(m.Uniform(size));
    const Term bias = m.Vector(m.Uniform(size));
    const Term sum = m.Binary("add", m.RmsNorm(m.By("scale", x, 3), gain), m.Unary("silu", x));
    const Term factor = m.Unary("rsqrt", m.By("shift", m.Mean(m.Binary("mul", sum, sum), heads), 1));
    const Term mixed = m.Binary("sub", m.LayerNorm(sum, gain, bias), m.Binary("mul", m.Unary("tanh", x), factor));
    Add(Cat(heads, " heads of ", size), m.Reshape(m.Unary("gelu_tanh", mixed), 0));
  }

  m.Clear();
  const Term x = m.Input(96);
  const Term normed = m.RmsNorm(x, m.Vector(m.Uniform(96)));
  Add("norm and rounding", m.Binary("add", x, m.Linear(normed, m.Matrix("q4_0", 96, 96))), {.rounded = normed});
  CheckAll("least");
  EXPECT_TRUE(Ran("norm and rounding", "select_rows.gather.rms_norm.quantize", "rms_norm.quantize.linear.add"));
}

TEST_P(Kernels, FunctionsAreAccurateOverTheWholeRange) {
  constexpr int64_t kWidth = 37;
  constexpr int64_t kShare = ModuleText::kTokens * kWidth / 4;
  std::vector<float> values = {0, NAN, 3e38, -3e38};
  for (const float bound : {1, 10, 120}) {
    for (const float value : m.Uniform(kShare, -bound, bound)) values.push_back(value);
  }
  for (const float exponent : m.Uniform(kShare, -120, 120)) {
    values.push_back((values.size() % 2 == 0 ? 1 : -1) * std::exp2(exponent));
  }
  const Term x = m.Input(kWidth, values);
  // Near 0, these may be off by 3e-7: a few roundings of the 1 in their formulas.
  for (const char* op : {"tanh", "silu", "gelu_tanh", "gelu_erf"})
    Add(op, m.Unary(op, x), {.attributes = kUnfused, .floor = 0.03});
  Add("rsqrt", m.Unary("rsqrt", x), {.attributes = kUnfused, .floor = 0});
  Add("exp of what is clamped", m.Unary("exp", m.Binary("min", m.Binary("max", x, m.Vector({-60})), m.Vector({60}))),
      {.floor = 0});
  CheckAll();
}

TEST_P(Kernels, RoundingToStepsTakesTiesToEvenAndClamps) {
  std::vector<float> values = {NAN, 3e38, -3e38};
  for (int halves = -300; halves <= 300; ++halves) values.push_back(halves * 0.375f);
  for (const float value : m.Uniform(1000, -120, 120)) values.push_back(value);
  Add("alone", m.Binary("round_div", m.Input(37, values), m.Vector({0.75})), {.attributes = kUnfused, .exact = true});

  m.Clear();
  const Term codes = m.Binary("round_div", m.Input(64), m.Vector({0.007}));
  const Term step = m.Vector({8});
  const Term rounded = m.Binary("round_div", m.Linear(codes, m.Matrix("i4", 70, 64)), step);
  Add("around a linear", m.Binary("mul", rounded, step), {.exact = true});
  CheckAll();
  EXPECT_TRUE(Ran("around a linear", "linear.round_div.mul", "round_div.quantize.linear.mul"));
}

TEST_P(Kernels, RopeRotatesBothPairingsAtPositionsUpToAMillion) {
  for (const auto [heads, size] : {std::pair{3, 2}, {2, 22}, {1, 128}}) {
    m.Clear();
    std::vector<float> frequencies(size / 2);
    for (int i = 0; i < size / 2; ++i) frequencies[i] = std::pow(1e4, -2.0 * i / size);
    const Term angles = m.Angles(frequencies);
    const Term x = m.Reshape(m.Input(heads * size), heads);
    for (const int32_t step : {1, 3347}) {
      const CaseOptions options = {.attributes = size == 22 ? kUnfused : "", .position_step = step};
      const std::string name = Cat(size, " elements, positions ", step, " apart");
      Add(Cat("halves of ", name), m.Reshape(m.Rope(x, angles, false), 0), options);
      Add(Cat("neighbours of ", name), m.Reshape(m.Rope(x, angles, true), 0), options);
    }
  }
  CheckAll();
}

}  // namespace
}  // namespace gemcut::conformance
