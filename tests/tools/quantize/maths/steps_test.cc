// The quantizer's steps, against what tests/fixtures/quantize/make_steps.py computes in NumPy.
#include <cmath>
#include <random>

#include "tests/support/oracle_file.h"
#include "tools/quantize/maths/allocation.h"
#include "tools/quantize/maths/distortion.h"
#include "tools/quantize/maths/feedback.h"
#include "tools/quantize/maths/hessian.h"
#include "tools/quantize/maths/rotation.h"

namespace gemcut::quantize {
namespace {

using Floats = std::vector<float>;

constexpr int64_t kWidth = 96;
constexpr float kDamping = 0.05F;

Floats NumPy(std::string_view name) { return OracleValues<float>({"quantize/steps.gguf"}, name); }

void ExpectClose(const Floats& actual, const Floats& expected, float relative, float absolute = 0) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i], expected[i], relative * std::abs(expected[i]) + absolute) << i;
  }
}

Floats Normal(int64_t count) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

Floats HessianOf(const Floats& inputs, int64_t width = kWidth, int threads = 2) {
  ThreadPool pool(threads);
  Hessian hessian(width);
  hessian.Add(inputs, pool);
  return std::move(hessian).Estimate(kDamping);
}

Floats Rounded(const ErrorFeedback& feedback, const Encoding& encoding, Floats rows) {
  std::vector<std::byte> stored(encoding.RowBytes(std::ssize(rows)));
  feedback.Round(encoding, rows, stored);
  Decode(encoding, stored, rows);
  return rows;
}

// The sum of the squared errors in the outputs of `weights`, once rotated by `scales` and rounded with `hessian`.
double OutputError(const Floats& inputs, const Floats& weights, const Floats& scales, const Floats& hessian) {
  Floats rounded = weights;
  RotateRows(rounded, scales);
  rounded = Rounded(ErrorFeedback::Create(hessian, scales).value(), *FindEncoding("r4"), rounded);
  Hadamard(rounded);
  double sum = 0;
  for (size_t x = kWidth; x < inputs.size(); x += kWidth) {
    for (size_t w = 0; w < weights.size(); w += kWidth) {
      double error = 0;
      for (int i = 0; i < kWidth; ++i) error += (rounded[w + i] * scales[i] - weights[w + i]) * inputs[x + i];
      sum += error * error;
    }
  }
  return sum;
}

TEST(Quantizer, RotatesAsNumPyDoes) {
  Floats rows = NumPy("weights");
  RotateRows(rows, NumPy("scales"));
  ExpectClose(rows, NumPy("rotated"), 0, 1e-5F);
}

TEST(Quantizer, EstimatesTheHessianAsNumPyDoes) {
  ExpectClose(HessianOf(NumPy("inputs")), NumPy("hessian"), 1e-4F, 1e-3F);
}

TEST(Quantizer, PredictsTheCostsThatNumPyDoes) {
  Floats costs(NumPy("costs").size());
  ErrorFeedback::Create(NumPy("hessian"), NumPy("scales")).value().AddCosts(NumPy("rotated"), costs);
  ExpectClose(costs, NumPy("costs"), 1e-3F);
}

TEST(Quantizer, RoundsToTheSameWeightsAsGptqInNumPy) {
  const ErrorFeedback feedback = ErrorFeedback::Create(NumPy("hessian"), NumPy("scales")).value();
  for (const char* name : {"r2", "r4", "r6"}) {
    const Floats ours = Rounded(feedback, *FindEncoding(name), NumPy("rotated")), theirs = NumPy(Cat(name, ".rounded"));
    // In f32 a near tie may fall the other way, which changes the rest of its row.
    int other_rows = 0;
    const auto is_close = [](float a, float b) { return std::abs(a - b) < 1e-5F; };
    for (int64_t at = 0; at < std::ssize(ours); at += kWidth) {
      other_rows +=
          std::ranges::equal(std::span(ours).subspan(at, kWidth), std::span(theirs).subspan(at, kWidth), is_close) ? 0
                                                                                                                   : 1;
    }
    EXPECT_LE(other_rows, 1) << name;
  }
}

TEST(Quantizer, ScalesAndFeedbackEachCutTheErrorThatOutliersCause) {
  const Floats inputs = NumPy("inputs"), weights = NumPy("weights"), identity = HessianOf({}), plain(kWidth, 0.02F);
  std::vector<double> squares(kWidth);
  AddColumnSquares(weights, squares);
  for (double& square : squares) square /= static_cast<double>(weights.size()) / kWidth;
  Floats diagonal(kWidth);
  const Floats hessian = HessianOf(inputs);
  for (int i = 0; i < kWidth; ++i) diagonal[i] = hessian[i * kWidth + i];
  const Floats scales = InputScales(squares, diagonal);
  Floats no_feedback(hessian.size());  // Once rotated, it is the identity.
  for (int i = 0; i < kWidth; ++i) no_feedback[i * kWidth + i] = 1 / (scales[i] * scales[i]);
  const double scaled = OutputError(inputs, weights, scales, no_feedback);
  EXPECT_LT(scaled, OutputError(inputs, weights, plain, identity) / 10);
  EXPECT_LT(OutputError(inputs, weights, scales, hessian), scaled / 2);
}

TEST(Quantizer, AHessianOfFewOrEqualOrZeroInputsCanBeFactorised) {
  const Floats scales(kWidth, 1);
  for (const Floats& inputs : {Floats(), Normal(kWidth), Floats(5000 * kWidth, 3), Floats(5000 * kWidth, 0)}) {
    EXPECT_TRUE(ErrorFeedback::Create(HessianOf(inputs), scales).has_value()) << inputs.size();
  }
  EXPECT_FALSE(ErrorFeedback::Create(Floats(kWidth * kWidth, 0), scales).has_value());
}

TEST(Quantizer, AFewSamplesDoNoHarmOnOtherInputs) {
  const Floats all = Normal(404 * kWidth), few(all.begin(), all.begin() + 4 * kWidth),
               others(all.begin() + 4 * kWidth, all.end());
  const Floats weights = NumPy("weights"), scales(kWidth, 0.02F);
  EXPECT_LT(OutputError(others, weights, scales, HessianOf(few)),
            1.05 * OutputError(others, weights, scales, HessianOf({})));
}

TEST(Quantizer, NoticesInputsThatAreNotFinite) {
  ThreadPool pool(1);
  for (const float bad : {NAN, INFINITY}) {
    Floats inputs = Normal(10 * kWidth);
    inputs[100] = bad;
    Hessian hessian(kWidth);
    hessian.Add(inputs, pool);
    EXPECT_FALSE(hessian.IsFinite());
  }
}

TEST(Quantizer, ThreadsChangeNoBitOfAHessian) {
  const Floats inputs = Normal(int64_t{200} * 1152);
  const Floats alone = HessianOf(inputs, 1152, 1);
  for (const int threads : {2, 3, 8}) EXPECT_TRUE(HessianOf(inputs, 1152, threads) == alone) << threads;
}

TEST(Quantizer, EachEncodingHasItsStatedErrorAndKeepsZeros) {
  const ErrorFeedback feedback = ErrorFeedback::Create(HessianOf({}), Floats(kWidth, 1)).value();
  const Floats weights = Normal(400 * kWidth);
  for (const Encoding* encoding : Ladder()) {
    const Floats rounded = Rounded(feedback, *encoding, weights);
    double squares = 0;
    for (size_t i = 0; i < weights.size(); ++i) squares += std::pow(rounded[i] - weights[i], 2);
    EXPECT_NEAR(squares / static_cast<double>(weights.size()) / RelativeError(*encoding), 1, 0.05) << encoding->name;
    EXPECT_EQ(Rounded(feedback, *encoding, Floats(kWidth)), Floats(kWidth));
  }
}

TEST(Quantizer, GivesBitsWhereTheyDoMostGoodWithinTheBytes) {
  const std::vector<Demand> demands = {{3200, 1}, {3200, 16}, {6400, 2}};
  const auto bits_within = [&](int64_t bytes) {
    std::vector<int> bits;
    for (const Encoding* encoding : Allocate(demands, bytes)) bits.push_back(encoding->bits);
    return bits;
  };
  EXPECT_THAT(bits_within(0), testing::ElementsAre(2, 2, 2));
  EXPECT_THAT(bits_within(100 * 17 + 100 * 25 + 200 * 17), testing::ElementsAre(4, 6, 4));
  EXPECT_THAT(bits_within(100 * 13 + 100 * 21 + 200 * 13), testing::ElementsAre(3, 5, 3));
  EXPECT_THAT(bits_within(1 << 20), testing::ElementsAre(8, 8, 8));
}

TEST(Quantizer, MeasuresKlDivergenceAndCosines) {
  ThreadPool pool(1);
  const Floats halves = {7, 7, -INFINITY}, quarters = {0, std::log(3.0F), -INFINITY};
  EXPECT_NEAR(Distortion(Outputs::kLogits, halves, quarters, 3, pool), std::log(4.0 / 3) / 2, 1e-6);
  EXPECT_NEAR(Distortion(Outputs::kEmbeddings, Floats{2, 0, 1, 1}, Floats{3, 4, 2, 2}, 2, pool), 0.4, 1e-6);
}

}  // namespace
}  // namespace gemcut::quantize
