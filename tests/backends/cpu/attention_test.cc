#include <cmath>

#include "tests/backends/cpu/kernel_test.h"

namespace gemcut::cpu {
namespace {

using Shape = ModuleText::Attention;

// Several sequences share each batch. Keys and values come straight from tables, so f16 rounds them as the reference
// does.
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
  for (const Shape& shape : shapes) EXPECT_TRUE(Ran(NameOf(shape), "attention"));
}

TEST_P(Kernels, UnfusedAttentionTakesThemToo) {
  const std::vector<Shape> shapes = {{2, 1, 8, 0, "f32"}, {2, 3, 10, 17, "f16", 2}, {1, 8, 256, 70, "f32"}};
  for (const Shape& shape : shapes) {
    Add(NameOf(shape), RandomAttention(m, shape), {.attributes = kUnfused, .lengths = kLengths});
  }
  CheckAll();
  for (const Shape& shape : shapes) EXPECT_TRUE(Ran(NameOf(shape), "attention_scores"));
}

TEST_P(Kernels, AttentionSpansALongContext) {
  for (const Shape& shape : {Shape{1, 2, 8, 0, "f16"}, Shape{1, 2, 8, 600, "f16"}}) {
    const Term result = RandomAttention(m, shape);
    Add(NameOf(shape), result, {.lengths = {1100}});
    Add(NameOf(shape) + ", unfused", result, {.attributes = kUnfused, .lengths = {1100}});
  }
  CheckAll();
}

TEST_P(Kernels, ScoresPastTheRangeOfExpAreSafe) {
  // Small whole numbers make the scores exact: around 0, around 128 and around -128.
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
  // With a window of 1, attention gives back the value just stored.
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
  Add("layer", result, {.lengths = kLengths});
  CheckAll();
  EXPECT_TRUE(Ran("layer", "rms_norm.rope.cache_write"));
}

}  // namespace
}  // namespace gemcut::cpu
