#include <cmath>

#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

using Shape = ModuleText::Attention;

// Several sequences share each batch. Keys and values come straight from tables, so a cache rounds them as the
// reference does.
const std::vector<int32_t> kLengths = {150, 1, 67};

std::string NameOf(const Shape& s) {
  return Cat(s.cache_heads, " groups of ", s.group, " heads of ", s.head_size, " ", s.element, ", window ", s.window,
             ", cap ", s.cap);
}

Term RandomAttention(ModuleText& m, const Shape& s) {
  m.Clear();
  const auto heads = [&](int64_t count, float bound) {
    const int64_t width = count * s.head_size;
    return m.Reshape(m.Input(width, m.Uniform(ModuleText::kTokens * width, -bound, bound)), count);
  };
  const Term queries = heads(s.cache_heads * s.group, 4);
  const Term keys = heads(s.cache_heads, 1);
  const Term values = heads(s.cache_heads, 1);
  return m.Reshape(m.Attend(queries, keys, values, s), 0);
}

// With a window of 1, attention gives back the value just stored. A cache needs every row of it.
Term ForAllRows(ModuleText& m, const Term& flat) {
  const Term x = m.Reshape(flat, 1);
  return m.Reshape(m.Attend(x, x, x, {1, 1, flat.width, 1, "f32"}), 0);
}

TEST_P(Kernels, FusedAttentionTakesAnyGroupHeadSizeWindowAndCap) {
  std::vector<Shape> shapes = {
      {1, 1, 8, 0, "f32"},        {2, 2, 16, 5, "f16", 2}, {1, 3, 40, 64, "f32", 50},
      {2, 4, 64, 0, "f16"},       {2, 5, 24, 1, "f32"},    {1, 6, 80, 100, "f16"},
      {3, 7, 10, 17, "f16", 1.5}, {1, 8, 128, 33, "f16"},  {1, 2, 256, 0, "f16", 3},
  };
  for (const char* element : {"f16", "f32"}) {
    shapes.push_back({m.Between(1, 3), m.Between(1, 8), m.Between(8, 70), m.Between(2, 140), element});
  }
  for (const Shape& shape : shapes) Add(NameOf(shape), RandomAttention(m, shape), {.lengths = kLengths});
  CheckAll();
  EXPECT_TRUE(Ran(NameOf(shapes[1]), "attention", "attention_parts"));
  EXPECT_TRUE(Ran(NameOf(shapes[3]), "attention_parts"));
}

TEST_P(Kernels, APromptsRowsAttendWithoutSplits) {
  Add("prefill", ForAllRows(m, RandomAttention(m, {2, 3, 24, 130, "f16", 2})),
      {.attributes = kPrefill, .lengths = {280, 1, 67}});
  CheckAll("least");
  EXPECT_FALSE(Ran("prefill", "attention_parts"));
}

TEST_P(LargeKernels, WorkgroupsSplitThePagesOfAPrompt) {
  // Wide enough for matrices, and not a whole number of their slices.
  Add("prefill", ForAllRows(m, RandomAttention(m, {1, 3, 72, 0, "f16"})),
      {.attributes = kPrefill, .lengths = {290, 1, 67}});
  Add("windowed", ForAllRows(m, RandomAttention(m, {2, 1, 64, 150, "i8", 2})),
      {.attributes = kPrefill, .lengths = {290}});
  CheckAll("matrices");
  EXPECT_FALSE(Ran("prefill", "attention_parts"));
}

TEST_P(LargeKernels, WideHeadsTakeKeysAndValuesOfAnyScale) {
  constexpr int64_t kSize = 64;
  // Each token's key and value have a scale of their own, far outside the range of f16.
  const auto scaled = [&](int least, int most) {
    std::vector<float> values = m.Uniform(ModuleText::kTokens * kSize);
    for (int64_t token = 0; token < ModuleText::kTokens; ++token) {
      const int exponent = m.Between(least, most);
      for (float& value : std::span(values).subspan(token * kSize, kSize)) value = std::ldexp(value, exponent);
    }
    return m.Reshape(m.Input(kSize, values), 1);
  };
  for (const auto& [element, sign] : {std::pair{"f32", 1}, {"i8", -1}, {"f8E4M3FN", 1}}) {
    m.Clear();
    const Term queries = scaled(-40 * sign - 2, -40 * sign + 1);
    const Term keys = scaled(40 * sign - 6, 40 * sign);
    const Term values = scaled(-50 * sign - 3, -50 * sign);
    Add(element, m.Reshape(m.Attend(queries, keys, values, {1, 1, kSize, 0, element}), 0), {.lengths = {140}});
  }
  CheckAll("interpreted-intel");
}

TEST_P(LargeKernels, ANaNSpoilsOnlyTheRowsThatSeeIt) {
  constexpr int64_t kSize = 64;
  std::vector<float> values = m.Uniform(ModuleText::kTokens * kSize);
  for (const int64_t token : {40, 200}) std::ranges::fill(std::span(values).subspan(token * kSize, kSize), NAN);
  for (const char* element : {"f16", "i8"}) {
    m.Clear();
    const Term x = m.Reshape(m.Input(kSize), 1);
    const Term damaged = m.Reshape(m.Input(kSize, values), 1);
    const Shape shape = {1, 1, kSize, 20, element};
    Add(Cat(element, " keys"), m.Reshape(m.Attend(x, damaged, x, shape), 0), {.lengths = {150, 1, 149}});
    Add(Cat(element, " values"), m.Reshape(m.Attend(x, x, damaged, shape), 0), {.lengths = {150, 1, 149}});
  }
  CheckAll("interpreted-amd");
}

// One row has two work items, which two threads cut into subitems.
TEST_P(CpuKernels, ThreadsShareTheQueryHeadsOfOneSplit) {
  Add("heads", RandomAttention(m, {1, 8, 64, 100, "i8"}), {.lengths = {130}});
  CheckAll();
  EXPECT_TRUE(Ran("heads", "attention_parts"));
}

TEST_P(CpuKernels, SplittingTheKeysChangesNoBit) {
  const Shape shape = {6, 1, 8, 0, "f16"};  // The keys make three splits of two pages each.
  const Term queries = m.Reshape(m.Input(48), 6);
  const Term keys = m.Reshape(m.Input(48), 6);
  const Term split = m.Reshape(m.Attend(queries, keys, keys, shape), 0);
  const Term whole = ForAllRows(m, m.Reshape(m.Attend(queries, keys, keys, shape), 0));
  const Term magnified = m.By("scale", m.Binary("sub", split, whole), 0x1p40);
  Add("prefill", m.Binary("add", magnified, m.Input(48)), {.attributes = kPrefill, .exact = true, .lengths = {380}});
  CheckAll();
  EXPECT_TRUE(Ran("prefill", "attention_parts"));
  EXPECT_TRUE(Ran("prefill", "attention"));
}

TEST_P(Kernels, UnfusedAttentionTakesThemToo) {
  const std::vector<Shape> shapes = {{2, 1, 8, 0, "f32"}, {2, 3, 10, 17, "f16", 2}, {1, 8, 256, 70, "f32"}};
  for (const Shape& shape : shapes) {
    Add(NameOf(shape), RandomAttention(m, shape), {.attributes = kUnfused, .lengths = kLengths});
  }
  CheckAll("debian");
  for (const Shape& shape : shapes) EXPECT_TRUE(Ran(NameOf(shape), "attention_scores"));
}

TEST_P(Kernels, AttentionLooksBothWaysUpToTheEndOfItsSequence) {
  // Windows of 1, within a page, and just past one.
  for (Shape shape : {Shape{2, 1, 32, 0, "f16"}, Shape{1, 3, 10, 1, "f32"}, Shape{1, 2, 16, 9, "f32", 2},
                      Shape{1, 1, 32, 65, "i8"}}) {
    shape.both_ways = true;
    const Term result = RandomAttention(m, shape);
    CaseOptions options = {.lengths = {150, 1, 64, 67, 2}, .whole_sequences = true};
    Add(NameOf(shape), result, options);
    options.attributes = kUnfused;
    Add(NameOf(shape) + ", unfused", result, options);
  }
  CheckAll();
  EXPECT_TRUE(Ran(NameOf({2, 1, 32, 0, "f16"}), "attention_parts"));
}

TEST_P(Kernels, EightBitCachesTakeFullAndPartialBlocks) {
  for (const char* element : {"i8", "f8E4M3FN"}) {
    for (const Shape& shape : {Shape{2, 3, 10, 17, element, 2}, Shape{2, 2, 80, 0, element}}) {
      const Term result = RandomAttention(m, shape);
      Add(NameOf(shape), result, {.lengths = kLengths});
      Add(NameOf(shape) + ", unfused", result, {.attributes = kUnfused, .lengths = kLengths});
    }
  }
  CheckAll();
}

TEST_P(Kernels, EightBitCachesRoundTiesToEvenAtAnyScale) {
  for (const bool is_int8 : {true, false}) {
    // Every code, and the points halfway to the next and just beside those, in blocks whose step is a power of two.
    const auto value_of = [&](int code) { return is_int8 ? static_cast<float>(code) : E4M3ToFloat(code); };
    const int last = is_int8 ? 127 : 126;
    std::vector<float> values;
    for (const float step : {1.0f, -0x1p-60f, 0x1p60f, 0.0f}) {
      for (int code = 0; code < last; ++code) {
        const float tie = (value_of(code) + value_of(code + 1)) / 2;
        const float below = std::nextafter(tie, 0.0f);
        for (const float x :
             {value_of(last), value_of(code), tie, -tie, below, std::nextafter(tie, 1e9f), 0.0f, -below}) {
          values.push_back(x * step);
        }
      }
    }
    m.Clear();
    const Shape shape = {1, 1, 40, 1, is_int8 ? "i8" : "f8E4M3FN"};
    const Term x = m.Reshape(m.Input(40), 1);
    Add(NameOf(shape), m.Reshape(m.Attend(x, x, m.Reshape(m.Input(40, values), 1), shape), 0), {.floor = 0});
  }
  CheckAll();
}

TEST_P(Kernels, EightBitCachesDoNotHideANaN) {
  std::vector<float> values = m.Uniform(97);
  values[5] = NAN;
  for (const char* element : {"i8", "f8E4M3FN"}) {
    m.Clear();
    const Term x = m.Reshape(m.Input(32), 1);
    const Term damaged = m.Reshape(m.Input(32, values), 1);
    Add(Cat(element, " keys"), m.Reshape(m.Attend(x, damaged, x, {1, 1, 32, 1, element}), 0));
    Add(Cat(element, " values"), m.Reshape(m.Attend(x, x, damaged, {1, 1, 32, 1, element}), 0));
  }
  CheckAll();
}

TEST_P(LargeKernels, AttentionTakesManyWideHeadsOnOneCacheHead) {
  for (const Shape& shape : {Shape{1, 8, 256, 40, "f8E4M3FN"}, Shape{1, 16, 256, 40, "f32"}, Shape{1, 8, 512, 0, "i8"},
                             Shape{1, 16, 512, 0, "f16"}}) {
    Add(NameOf(shape), RandomAttention(m, shape), {.lengths = {70}});
  }
  CheckAll("least");
}

TEST_P(LargeKernels, AttentionSpansALongContext) {
  for (const Shape& shape : {Shape{1, 2, 8, 0, "f16"}, Shape{1, 2, 8, 600, "f16"}}) {
    const Term result = RandomAttention(m, shape);
    Add(NameOf(shape), result, {.lengths = {1100}});
    Add(NameOf(shape) + ", unfused", result, {.attributes = kUnfused, .lengths = {1100}});
  }
  CheckAll();
}

TEST_P(Kernels, ScoresPastTheRangeOfExpAreSafe) {
  // Small integers make the scores exact: around 0, around 128 and around -128.
  const auto whole = [&](float low, float high) {
    std::vector<float> values = m.Uniform(ModuleText::kTokens * 16, low, high);
    for (float& value : values) value = std::round(value);
    return m.Reshape(m.Input(16, values), 1);
  };
  for (const auto& [low, high] : {std::pair{-16, 16}, {3, 5}, {-5, -3}}) {
    m.Clear();
    const Term queries = whole(low, high);
    const Term keys = low == -high ? whole(-16, 16) : whole(7, 9);
    const Term result = m.Reshape(m.Attend(queries, keys, whole(-9, 9), {1, 1, 16, 0, "f32"}), 0);
    Add(Cat("queries from ", low), result);
    Add(Cat("queries from ", low, ", unfused"), result, {.attributes = kUnfused});
  }
  CheckAll();
}

TEST_P(Kernels, AnF16CacheRoundsTiesToEvenAndKeepsSubnormals) {
  // Every few finite halves, and the points halfway to the next and just beside those.
  std::vector<float> values;
  for (uint16_t bits = 0; bits < 0x7BFF; bits += 11) {
    const float sign = bits % 3 == 0 ? -1 : 1;
    const float tie = (HalfToFloat(bits) + HalfToFloat(bits + 1)) / 2;
    for (const float value : {HalfToFloat(bits), tie, std::nextafter(tie, 0.0f), std::nextafter(tie, 1e9f)}) {
      values.push_back(sign * value);
    }
  }
  const Term x = m.Reshape(m.Input(40), 1);
  Add("values", m.Reshape(m.Attend(x, x, m.Reshape(m.Input(40, values), 1), {1, 1, 40, 1, "f16"}), 0), {.floor = 0});
  CheckAll();
}

TEST_P(Kernels, ProjectionsNormsAndRopeFeedTheCache) {
  const Shape shape = {2, 2, 12, 40, "f32"};
  const Term x = m.InputClearOfTies(96);
  const Term angles = m.Angles({1, 0.3, 0.1, 0.03, 0.01, 0.003});
  const auto project = [&](const char* encoding, int64_t heads) {
    return m.Reshape(m.Linear(x, m.Matrix(encoding, heads * shape.head_size, 96)), heads);
  };
  const auto prepare = [&](const Term& heads) {
    return m.Rope(m.RmsNorm(heads, m.Vector(m.Uniform(shape.head_size))), angles, false);
  };
  const Term queries = project("q4_0", 4);
  const Term keys = project("q5_1", 2);
  const Term values = project("q8_0", 2);
  const Term turned_queries = prepare(queries);
  const Term result = m.Reshape(m.Attend(turned_queries, prepare(keys), values, shape), 0);
  Add("layer", result, {.magnifies = true, .lengths = kLengths});
  CheckAll("debian");
  EXPECT_TRUE(Ran("layer", "rms_norm.rope.cache_write"));
}

}  // namespace
}  // namespace gemcut::conformance
