// Entry points that are no language model's: they declare inputs and caches of their own.
#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

TEST_P(Kernels, AnEntryPointTakesFloatInputsThatItDeclares) {
  constexpr int64_t kRows = 70, kPixels = 75, kWidth = 32;
  const CaseOptions options = {
      .lengths = {kRows - 9, 9},
      .floats = {{"patches", m.Uniform(kRows * kPixels)}, {"offsets", m.Uniform(kRows * kWidth)}}};
  const Term patches = m.FloatInput("patches", kPixels);
  const Term offsets = m.FloatInput("offsets", kWidth);
  Add("an input is returned as it is", patches, {.exact = true, .lengths = options.lengths, .floats = options.floats});
  const Term x = m.Binary("add", m.Linear(patches, m.Matrix("f16", kWidth, kPixels)), offsets);
  Add("a patch embedding", x, options);

  // This one alone has a cache, and its keys are a reshaped input.
  const Term heads = m.Reshape(x, 2);
  const Term attended =
      m.Attend(heads, m.Reshape(offsets, 2), heads, {2, 1, kWidth / 2, 0, "f32", 0, /*both_ways=*/true});
  CaseOptions tower = options;
  tower.whole_sequences = true;
  Add("a tower's layer", m.Reshape(attended, 0), tower);
  CheckAll();
}

}  // namespace
}  // namespace gemcut::conformance
