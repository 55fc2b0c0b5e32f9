#include "backends/artifact/weight_bytes.h"

#include <random>

#include "absl/strings/substitute.h"
#include "tests/support/compiler/support.h"

namespace gemcut::cpu {
namespace {

// Packs `stored`, a matrix of this shape and encoding whose rows have `row_bytes`.
std::string Packed(std::string_view matrix, std::string_view layout, std::string_view stored, int64_t row_bytes) {
  const Module module = Parse(absl::Substitute(R"(
    gemcut.weight @w from "w" : !gemcut.matrix<$0>
    func.func private @pack() {
      %w = gemcut.load @w : !gemcut.matrix<$0>
      %packed = gemcut.pack %w : !gemcut.matrix<$0> -> !gemcut.matrix<$0, $1>
      return
    })",
                                               std::string(matrix), std::string(layout)));
  mlir::Value weight;
  module.get().walk([&](ir::PackOp pack) { weight = pack; });
  const WeightSource source = [&](std::string_view, int64_t first, int64_t count, std::vector<std::byte>&) {
    return AsBytes(stored.substr(first * row_bytes, count * row_bytes));
  };
  ThreadPool pool(2);
  std::string packed;
  EXPECT_OK(StreamWeight(weight, source, pool, [&](Bytes slice) {
    packed += AsText(slice);
    return absl::OkStatus();
  }));
  EXPECT_EQ(packed.size(), WeightSize(weight));
  return packed;
}

std::string RandomBytes(size_t count) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::string bytes(count, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST(WeightBytes, EachExpertOfAStackIsPaddedToWholeStrips) {
  constexpr int kRowBytes = 2 * 18;
  const std::string stored = RandomBytes(3 * 70 * kRowBytes);
  std::string expected;
  for (int expert = 0; expert < 3; ++expert) {
    const std::string rows = stored.substr(expert * 70 * kRowBytes, 70 * kRowBytes) + std::string(58 * kRowBytes, 0);
    expected += Packed("128x64, q4_0", "panels", rows, kRowBytes);
  }
  EXPECT_TRUE(Packed("3x70x64, q4_0", "panels", stored, kRowBytes) == expected);
}

TEST(WeightBytes, LinesAddNoBytes) {
  const std::string stored = RandomBytes(19 * 210);
  EXPECT_EQ(Packed("19x256, q6_k", "lines", stored, 210).size(), stored.size());
}

// A GPU's planes add an exponent to each row.
TEST(WeightBytes, CodebooksAddNoBytesInAnyLayout) {
  for (const char* name : {"iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"}) {
    const int64_t row_bytes = FindEncoding(name)->RowBytes(512);
    const std::string stored = RandomBytes(64 * row_bytes);
    const std::string matrix = Cat("64x512, ", name);
    EXPECT_EQ(Packed(matrix, "panels", stored, row_bytes).size(), stored.size()) << name;
    EXPECT_EQ(Packed(matrix, "lines", stored, row_bytes).size(), stored.size()) << name;
    EXPECT_EQ(Packed(matrix, "planes", stored, row_bytes).size(), stored.size() + 64 * 4) << name;
  }
}

TEST(WeightBytes, LinesOfFloatsAreTheStoredRowsAcrossSlices) {
  const std::string stored = RandomBytes(1101 * 8192);
  EXPECT_TRUE(Packed("1101x4096, bf16", "lines", stored, 8192) == stored);
}

}  // namespace
}  // namespace gemcut::cpu
