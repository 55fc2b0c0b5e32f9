// What the tiny models cannot show of the interpreter: exact roundings, and its refusals.
#include <cmath>

#include "absl/strings/str_replace.h"
#include "tests/support/compiler/support.h"

namespace gemcut::reference {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

Tensor Row(std::vector<float> values) {
  Tensor row(1, 1, std::ssize(values));
  row.values = std::move(values);
  return row;
}

TEST(Quantize, RoundsEachBlockToItsOwnStepWithTiesToEven) {
  EXPECT_THAT(Quantize(Row({127, 0.5, 1.5, -2.5, -254, 5, 7, 2.9, 0, 0, 0, 0}), 4).values,
              ElementsAre(127, 0, 2, -2, -254, 4, 8, 2, 0, 0, 0, 0));
}

TEST(Quantize, SpreadsANanOverItsBlockAlone) {
  const std::vector<float> values = Quantize(Row({0, NAN, 1, 127, 1, 2}), 3).values;
  EXPECT_THAT(std::vector(values.begin(), values.begin() + 3), Each(testing::IsNan()));
  EXPECT_THAT(std::vector(values.begin() + 3, values.end()), ElementsAre(127, 1, 2));
}

TEST(Rope, PairsHalvesOrNeighbours) {
  const Tensor angles = Row({0, 1, 1, 0});  // A quarter turn for the first pair, and none for the second.
  EXPECT_THAT(Rope(Row({1, 2, 3, 4}), angles, false).values, ElementsAre(-3, 2, 1, 4));
  EXPECT_THAT(Rope(Row({1, 2, 3, 4}), angles, true).values, ElementsAre(-2, 1, 3, 4));
}

// Every score is 0, so each row gets the mean of the values that it sees.
constexpr const char* kAverage = R"(
  !ids = tensor<?xi32>
  !row = tensor<?x1xf32>
  !head = tensor<?x1x1xf32>
  !cache = !gemcut.cache<1x1xf16, window 2>
  gemcut.weight @table from "table" : !gemcut.matrix<4x1, f32>
  func.func @step(%tokens: !ids, %p: !ids, %s: !ids, %wanted: tensor<?xi32, #gemcut.wanted>, %cache: !cache)
      -> (tensor<?x1xf32, #gemcut.wanted>, !cache) attributes {
      gemcut.inputs = ["tokens", "positions", "sequences", "wanted"], gemcut.outputs = ["mean"], gemcut.caches = ["kv"]} {
    %table = gemcut.load @table : !gemcut.matrix<4x1, f32>
    %x = gemcut.gather %table[%tokens] : !gemcut.matrix<4x1, f32>, !ids -> !row
    %v = gemcut.reshape %x : !row -> !head
    %next = gemcut.cache_write %cache, %v, %v at %p, %s : !cache, !head, !ids
    %mixed = gemcut.attention %v, %next at %p, %s scale 0.0 : !head, !cache, !ids
    %y = gemcut.reshape %mixed : !head -> !row
    %out = gemcut.select_rows %y[%wanted] : !row, tensor<?xi32, #gemcut.wanted> -> tensor<?x1xf32, #gemcut.wanted>
    return %out, %next : tensor<?x1xf32, #gemcut.wanted>, !cache
  })";

class Averaging : public testing::Test {
 protected:
  const std::vector<float> table_ = {2, 4, 8, 2049};
  const WeightSource weights_ = [this](std::string_view, int64_t first, int64_t count, std::vector<std::byte>&) {
    return std::as_bytes(std::span(table_).subspan(first, count));
  };
  const Module module_ = Parse(kAverage);
  Interpreter interpreter_{*module_, weights_};
};

TEST_F(Averaging, ARowSeesOnlyItsOwnSequenceAndWindow) {
  EXPECT_THAT(Must(interpreter_.Run("step", {{0, 1, 2}, {0, 1, 0}, {0, 0, 1}, {0, 1, 2}})), ElementsAre(2, 3, 8));
  EXPECT_THAT(Must(interpreter_.Run("step", {{2, 0}, {2, 1}, {0, 1}, {1, 0}})), ElementsAre(5, 6));
}

TEST_F(Averaging, AStepThatWantsNothingStillFillsTheCache) {
  EXPECT_THAT(Must(interpreter_.Run("step", {{2}, {0}, {0}, {}})), testing::IsEmpty());
  EXPECT_THAT(Must(interpreter_.Run("step", {{0}, {1}, {0}, {0}})), ElementsAre(5));
}

TEST_F(Averaging, TheCacheRoundsToItsElementType) {
  EXPECT_THAT(Must(interpreter_.Run("step", {{3}, {0}, {0}, {0}})), ElementsAre(2048));
}

TEST_F(Averaging, ABadStepIsRefusedAndLeavesNoTrace) {
  const auto error = [&](const Batch& batch) { return ErrorOf(interpreter_.Run("step", batch)); };
  EXPECT_THAT(ErrorOf(interpreter_.Run("draft", {})), HasSubstr("no entry point named draft"));
  EXPECT_THAT(error({{0, 0}, {0}, {0}, {}}),
              HasSubstr(R"("tokens" of the entry point step has 2 i32; give 1 i32 for each of the 1 rows)"));
  EXPECT_THAT(error({{4}, {0}, {0}, {0}}), HasSubstr("id 4 is out of range; use 0 to 3"));
  EXPECT_THAT(error({{0}, {-1}, {0}, {0}}), HasSubstr("position -1 is out of range"));
  EXPECT_THAT(error({{0}, {0}, {0}, {1}}), HasSubstr("wanted row 1 is out of range"));
  EXPECT_THAT(error({{0}, {1}, {0}, {0}}), HasSubstr("sequence 0 has no key at position 0"));
  EXPECT_THAT(error({{0}, {2}, {0}, {0}}), HasSubstr("sequence 0 has no key at position 1"));
}

TEST_F(Averaging, APlanThatOverwritesALiveBufferIsCaught) {
  for (const char* pass : {"form-dispatches", "plan-memory"}) RunPass(*module_, pass);
  const Batch batch = {{1}, {0}, {0}, {0}};
  EXPECT_THAT(Must(interpreter_.Run("step", batch)), ElementsAre(4));
  // The attention then writes where its queries, a reshape of the gathered rows, still lie.
  const Module broken = Parse(absl::StrReplaceAll(Print(*module_), {{"into [1]", "into [0]"}}));
  EXPECT_THAT(ErrorOf(Interpreter(*broken, weights_).Run("step", batch)), HasSubstr("whose buffer holds another"));
}

}  // namespace
}  // namespace gemcut::reference
