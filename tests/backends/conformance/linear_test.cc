#include <cmath>

#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

TEST_P(Kernels, QuantizeRoundsTiesToEvenAndKeepsNansAndZeros) {
  constexpr int64_t kWidth = 96;
  const auto add = [&](const std::string& name, const std::vector<float>& values) {
    for (const char* encoding : {"q8_0", "q4_1"}) {
      m.Clear();
      const Term rounded = m.Quantize(m.Input(kWidth, values));
      Add(Cat(name, " by ", encoding), m.Linear(rounded, m.Matrix(encoding, 17, kWidth)));
    }
  };
  // Seven rows of exact ties, in steps of 1.
  std::vector<float> ties = m.Uniform(7 * kWidth, -126, 126);
  for (size_t i = 0; i < ties.size(); ++i) ties[i] = i % 32 == i / 32 ? 127 : std::floor(ties[i]) + 0.5f;
  add("ties", ties);

  std::vector<float> nans = ties;
  for (const int64_t at : {0 * kWidth, 2 * kWidth + 41, 5 * kWidth + 95}) nans[at] = NAN;
  add("nans", nans);

  // A block of zeros, and blocks so small that the inverse of their step overflows.
  std::vector<float> small = ties;
  for (const auto& [block, factor] : {std::pair{1, 0.0f}, {5, 0x1p-130f}, {6, 0x1p-145f}}) {
    for (float& value : std::span(&small[block * 32], 32)) value *= factor;
    small[block * 32 + 31] = 0;
  }
  add("small", small);

  std::vector<float> large = ties;
  for (float& value : large) value *= 0x1p40f;
  add("past f16", large);
  CheckAll("matrices");
}

TEST_P(Kernels, MergedProjectionsKeepTheirOwnEncodingsAndWidths) {
  using Part = std::pair<const char*, int64_t>;
  const auto add = [&](const std::string& name, int64_t columns, const std::vector<Part>& parts,
                       std::string_view attributes) {
    m.Clear();
    const Term x = m.InputClearOfTies(columns);
    std::vector<Term> matrices;
    matrices.reserve(parts.size());
    for (const auto& [encoding, outputs] : parts) matrices.push_back(m.Matrix(encoding, outputs, columns));
    for (const Term& output : m.Linear(x, matrices)) {
      Add(Cat(name, ", part ", output.name), output, {.attributes = attributes});
    }
  };
  add("q4_k_m", 256, {{"q4_k", 65}, {"q4_k", 17}, {"q6_k", 17}}, "");
  add("with and without offsets", 256, {{"q5_1", 1}, {"q8_0", 172}, {"q5_k", 32}}, "");
  add("floats", 96, {{"f16", 172}, {"bf16", 17}, {"f32", 1}}, "");
  add("f32 rows", 96, {{"q4_0", 17}, {"q5_1", 65}}, kF32Activations);
  CheckAll();
}

TEST_P(LargeKernels, WorkgroupsSplitTheInputsOfANarrowMatrix) {
  // An odd number of subblocks, which no split or step divides.
  constexpr int64_t kColumns = 35 * 32;
  Term x = m.InputClearOfTies(kColumns);
  const Term residual = m.Input(70);
  Add("blocks", m.Binary("add", m.Linear(x, m.Matrix("q4_1", 70, kColumns)), residual));
  m.Clear();
  x = m.Input(kColumns + 3);
  const Term gate = m.Unary("silu", m.Linear(x, m.Matrix("f16", 45, kColumns + 3)));
  Add("gated floats", m.Binary("mul", gate, m.Linear(x, m.Matrix("bf16", 45, kColumns + 3))));
  CheckAll("interpreted-nvidia");
}

// On two threads these have too few work items, so their subitems run, and must give the bits of one thread.
TEST_P(CpuKernels, ThreadsShareTheStripsOfANarrowMatrix) {
  constexpr int64_t kColumns = 512;
  Term x = m.InputClearOfTies(kColumns);
  Add("blocks", m.Binary("add", m.Linear(x, m.Matrix("q4_k", 90, kColumns)), m.Input(90)));
  m.Clear();
  x = m.Unary("silu", m.Linear(m.Input(kColumns), m.Matrix("f16", 96, kColumns)));
  Add("rounded", m.Linear(x, m.Matrix("q4_0", 17, 96)), {.rounded = x});
  CheckAll();
}

TEST_P(Kernels, AnEpilogueMayJoinManyProjections) {
  const Term x = m.InputClearOfTies(64);
  Term sum = m.Input(40);
  const std::vector<Term> matrices = {m.Matrix("q4_0", 40, 64), m.Matrix("iq4_nl", 40, 64), m.Matrix("q5_1", 40, 64)};
  for (const Term& part : m.Linear(x, matrices)) sum = m.Binary("add", sum, part);
  Add("three", sum);
  CheckAll("least");
}

TEST_P(Kernels, HadamardRunsAloneInAPrologueAndInAnEpilogue) {
  Add("alone", m.Reshape(m.Unary("hadamard", m.Reshape(m.Input(192), 2)), 0));

  m.Clear();
  const Term x = m.Input(96);
  Term rotated = m.Unary("hadamard", m.RmsNorm(x, m.Vector(m.Uniform(96))));
  Add("prologue", m.Linear(rotated, m.Matrix("r4", 17, 96)), {.rounded = rotated});

  m.Clear();
  const Term y = m.Input(32);
  rotated = m.Unary("hadamard", m.Linear(y, m.Matrix("f16", 96, 32)));
  Add("epilogue", m.Linear(rotated, m.Matrix("r3", 17, 96)), {.rounded = rotated});
  CheckAll();
  EXPECT_TRUE(Ran("prologue", "select_rows.gather.rms_norm.hadamard.quantize", "rms_norm.hadamard.quantize.linear"));
  EXPECT_TRUE(Ran("epilogue", "linear.hadamard.quantize"));
}

// Q4_1's offsets keep the row's scale from being left to the end.
TEST_P(DotKernels, RotatedRowsHaveOneScaleOnTheCpu) {
  for (const char* encoding : {"r4", "r8", "q4_1"}) {
    m.Clear();
    const Term x = m.Input(96);
    const Term rotated = m.Emit(Cat("hadamard ", x.name, is_gpu() ? " : " : " one_scale : ", x.type), x.type, x.width);
    Add(encoding, m.Linear(rotated, m.Matrix(encoding, 70, 96)), {.rounded = rotated, .has_one_scale = true});
  }
  CheckAll();
}

TEST_P(Kernels, EpiloguesFinishALinear) {
  constexpr int64_t kColumns = 96;
  const auto project = [&](const Term& x, const char* encoding, int64_t outputs) {
    return m.Linear(x, m.Matrix(encoding, outputs, x.width));
  };
  const auto bias = [&](const Term& x) { return m.Binary("add", x, m.Vector(m.Uniform(x.width))); };
  const auto gated = [&](const char* activation, const char* gate_encoding, const char* up_encoding, int64_t width) {
    m.Clear();
    const Term x = m.InputClearOfTies(kColumns);
    const Term gate = m.Unary(activation, project(x, gate_encoding, width));
    return m.Binary("mul", gate, project(x, up_encoding, width));
  };

  Term x = m.Input(65);
  Add("bias and residual", m.Binary("add", x, bias(project(x, "f16", 65))));

  m.Clear();
  x = project(m.InputClearOfTies(kColumns), "q8_0", 172);
  Add("cap", m.By("scale", m.Unary("tanh", m.By("scale", x, 0.25)), 4));

  m.Clear();
  x = project(m.Input(17), "bf16", 17);
  const Term root = m.Unary("rsqrt", m.By("shift", m.Binary("mul", x, x), 1));
  Add("the rest", m.Binary("mul", m.Binary("sub", root, x), m.Vector(m.Uniform(17))));

  m.Clear();
  x = bias(project(m.Input(17), "f32", 1));
  Add("one output", m.Unary("gelu_tanh", x));

  m.Clear();
  x = project(m.Input(17), "f32", 65);
  const Term activated = m.Unary("silu", x);
  Add("two results", m.Binary("mul", x, m.Mean(activated)));

  m.Clear();
  x = m.InputClearOfTies(kColumns);
  const Term narrow = bias(project(x, "q5_0", 17));
  const Term wide = bias(project(x, "q4_1", 65));
  Add("a bias for each part", m.Binary("mul", wide, m.Mean(narrow)), {.magnifies = true});

  Add("geglu", gated("gelu_tanh", "f16", "bf16", 172));
  Add("swiglu", gated("silu", "q4_0", "q5_1", 65), {.magnifies = true});
  Term product = gated("silu", "f16", "f16", 160);
  Add("rounded f16", project(product, "q8_0", 17), {.rounded = product});

  // Factors that f16 holds exactly. Any other would move the product across ties, on cooperative matrices.
  const auto whole_steps = [&](int64_t rows, int least, int most, float step) {
    std::vector<float> values(rows * kColumns);
    for (size_t i = 0; i < values.size(); ++i) values[i] = step * (i % 32 == 0 ? least : m.Between(least, most));
    return values;
  };
  m.Clear();
  x = m.Input(kColumns, whole_steps(ModuleText::kTokens, -127, 127, 0x1p-7f));
  const Term gate = m.Unary("silu", m.Linear(x, m.Matrix("q4_0", kColumns, whole_steps(160, -8, 7, 0x1p-5f))));
  product = m.Binary("mul", gate, m.Linear(x, m.Matrix("q8_0", kColumns, whole_steps(160, -127, 127, 0x1p-9f))));
  Add("rounded q4_0", project(product, "q4_1", 17), {.rounded = product});
  CheckAll();
  EXPECT_TRUE(Ran("bias and residual", "linear.add"));
  EXPECT_TRUE(Ran("cap", "linear.scale.tanh", "quantize.linear.scale.tanh"));
  EXPECT_TRUE(Ran("the rest", "linear.mul.shift.rsqrt.sub"));
  EXPECT_TRUE(Ran("geglu", "linear.gelu_tanh.mul"));
  EXPECT_TRUE(Ran("rounded q4_0", "linear.silu.mul.quantize", "quantize.linear.silu.mul"));
}

}  // namespace
}  // namespace gemcut::conformance
