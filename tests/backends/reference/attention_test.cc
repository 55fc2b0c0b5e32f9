#include "backends/reference/maths/attention.h"

#include <cmath>

#include "backends/reference/maths/maths.h"
#include "tests/support/testing.h"
#include "tools/driver/cases/module_text.h"

namespace gemcut::reference {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

Tensor Rows(int64_t width, std::vector<float> values) {
  Tensor rows(std::ssize(values) / width, 1, width);
  rows.values = std::move(values);
  return rows;
}

Cache::Entry StoredIn(CacheElement element, const std::vector<float>& head) {
  const Tensor row = Rows(std::ssize(head), head);
  return CacheWrite({1, row.width, 0, element, {}}, row, row, {{0}, {0}}).entries.at({0, 0});
}

TEST(ReferenceAttention, UntilOpensTheWindowToLaterKeys) {
  // Equal scores make each row the mean of the values that it sees.
  const Indices positions = {0, 1, 2, 3}, sequences = {0, 0, 0, 0}, until = {3, 3, 3, 3};
  const Tensor zeros(4, 1, 1);
  const auto means = [&](int64_t window, const Indices* last) {
    const RowIndices rows = {positions, sequences, last};
    const Cache cache = CacheWrite({1, 1, window, CacheElement::kF32, {}}, zeros, Rows(1, {3, 9, 27, 81}), rows);
    return Attention(zeros, cache, rows, 1, 0).values;
  };
  EXPECT_THAT(means(0, &until), ElementsAre(30, 30, 30, 30));
  EXPECT_THAT(means(2, &until), ElementsAre(30, 30, FloatEq(39), 54));
  const Indices near = LastPositions(positions, sequences, 2);
  EXPECT_THAT(means(2, &near), ElementsAre(6, FloatEq(13), FloatEq(39), 54));
  EXPECT_THAT(means(2, nullptr), ElementsAre(3, 6, 18, 54));
}

TEST(ReferenceAttention, EightBitValuesAreMultiplesOfTheirBlocksStep) {
  EXPECT_THAT(StoredIn(CacheElement::kInt8, {-254, 1, 3, 100.9}).value.values, ElementsAre(-254, 0, 4, 100));
  EXPECT_THAT(StoredIn(CacheElement::kFp8, {-896, 34, 38, 0.005}).value.values, ElementsAre(-896, 32, 40, 0x1p-8));
}

// With plain int8 steps of 100 / 127, the error beside the outlier would be 0.23 in the root mean square.
TEST(ReferenceAttention, KeysSurviveAChannelAHundredTimesTheRest) {
  std::vector<float> key = ModuleText().Uniform(256);
  for (size_t i = 7; i < key.size(); i += 32) key[i] = 100;
  for (const auto& [element, bound] : {std::pair{CacheElement::kInt8, 0.06}, {CacheElement::kFp8, 0.02}}) {
    const std::vector<float> stored = StoredIn(element, key).key.values;
    double squares = 0;
    for (size_t i = 0; i < key.size(); ++i) squares += std::pow(stored[i] - key[i], 2);
    EXPECT_LT(std::sqrt(squares / key.size()), bound);
  }
}

}  // namespace
}  // namespace gemcut::reference
