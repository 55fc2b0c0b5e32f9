#include "ir/encodings/encoding.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "ir/encodings/codebook.h"
#include "tests/support/oracle_file.h"

namespace gemcut {
namespace {

template <typename T>
std::vector<T> Oracle(std::string_view name) {
  return OracleValues<T>({"checkpoint/encodings.gguf", "checkpoint/codebooks.gguf", "quantize/steps.gguf"}, name);
}

std::vector<float> RoundTrip(const Encoding& encoding, std::vector<float> weights) {
  std::vector<std::byte> stored(encoding.RowBytes(std::ssize(weights)));
  Encode(encoding, weights, stored);
  Decode(encoding, stored, weights);
  return weights;
}

TEST(Encoding, IsFoundByItsName) {
  for (const Encoding& encoding : AllEncodings()) EXPECT_EQ(FindEncoding(encoding.name), &encoding);
  EXPECT_EQ(FindEncoding("q6_k")->RowBytes(512), 420);
  EXPECT_EQ(FindEncoding("tq1_0"), nullptr);
  EXPECT_EQ(FindEncoding(""), nullptr);
}

TEST(Encoding, SaysWhichRowsCanMultiplyIt) {
  std::vector<std::string_view> whole, floats;
  for (const Encoding& encoding : AllEncodings()) {
    if (encoding.is_unscaled_integer()) whole.push_back(encoding.name);
    if (!encoding.has_integer_codes()) floats.push_back(encoding.name);
  }
  EXPECT_THAT(whole, testing::ElementsAre("i2", "i4", "i8"));
  EXPECT_THAT(floats, testing::ElementsAre("f32", "f16", "bf16", "f8", "f8_128", "f8_64", "mxfp8"));
}

TEST(Encoding, DecodesAsTheOraclesDoAtAnyAlignment) {
  for (const Encoding& encoding : AllEncodings()) {
    auto stored = Oracle<std::byte>(Cat(encoding.name, ".stored"));
    stored.insert(stored.begin(), std::byte{0});
    const auto expected = Oracle<float>(Cat(encoding.name, ".decoded"));
    std::vector<float> weights(expected.size());
    Decode(encoding, std::span(stored).subspan(1), weights);
    EXPECT_EQ(weights, expected) << encoding.name;
  }
}

TEST(Encoding, HasEveryEntryOfTheGgufPackagesCodebooks) {
  for (const char* name : {"iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"}) {
    const Encoding& encoding = *FindEncoding(name);
    const Codebook& codebook = *encoding.codebook;
    std::vector<int8_t> numbers;
    for (int index = 0; index < std::ssize(codebook.entries); ++index) {
      for (int i = 0; i < codebook.width; ++i) numbers.push_back(encoding.table[codebook.Digit(index, i)]);
    }
    EXPECT_EQ(numbers, Oracle<int8_t>(Cat(name, ".codebook"))) << name;
  }
}

TEST(Encoding, EncodesTheSameBytesAsTheGgufPackage) {
  const auto weights = Oracle<float>("weights");
  for (const char* name : {"f32", "f16", "bf16", "q4_0", "q8_0"}) {
    std::vector<std::byte> stored(FindEncoding(name)->RowBytes(std::ssize(weights)));
    Encode(*FindEncoding(name), weights, stored);
    EXPECT_EQ(stored, Oracle<std::byte>(Cat(name, ".encoded"))) << name;
  }
}

// The limits are the errors of ggml_quantize_chunk on the same weights.
TEST(Encoding, FitsWeightsNoWorseThanGgml) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the limits are for this seed.
  std::vector<float> weights(size_t{256} * 200);
  for (float& weight : weights) {
    for (int i = 0; i < 4; ++i) weight += static_cast<float>(random() >> 8) * 0x1p-24f - 0.5f;
    weight *= static_cast<float>(1 + random() % 3);
  }
  for (const auto& [name, limit] :
       {std::pair{"q5_0", 0.003535}, {"q5_1", 0.00266}, {"q4_k", 0.009593}, {"q5_k", 0.002449}, {"q6_k", 0.0005991}}) {
    const std::vector<float> rounded = RoundTrip(*FindEncoding(name), weights);
    double squares = 0;
    for (size_t i = 0; i < weights.size(); ++i) squares += std::pow(rounded[i] - weights[i], 2);
    EXPECT_LE(squares / static_cast<double>(weights.size()), limit) << name;
    EXPECT_THAT(RoundTrip(*FindEncoding(name), std::vector<float>(256)), testing::Each(0)) << name;
  }
}

// Blocks whose levels run from `lowest` to `highest`, times each of these scales.
std::vector<float> Grid(const std::vector<float>& scales, int lowest, int highest) {
  std::vector<float> weights;
  for (const float scale : scales) {
    for (int i = 0; i < 32; ++i) weights.push_back(scale * (lowest + (i + 3) % (highest - lowest + 1)));
  }
  return weights;
}

std::vector<float> ThroughBf16(std::string_view name, const std::vector<float>& weights) {
  return RoundTrip(*FindEncoding(name), RoundTrip(*FindEncoding("bf16"), weights));
}

TEST(Encoding, RecoversAGridWithBf16ScalesExactlyWhicheverLevelsItUses) {
  std::vector<float> scales;
  for (int steps = 128; steps < 256; ++steps) scales.push_back(std::ldexp(steps % 3 ? steps : -steps, -12 - steps % 7));
  for (int lowest = -8; lowest <= 0; ++lowest) {
    for (int highest = 0; highest <= 7; ++highest) {
      const std::vector<float> grid = Grid(scales, lowest, highest);
      for (const char* name : {"q4_0", "q8_0"})
        ASSERT_EQ(ThroughBf16(name, grid), grid) << name << ", " << lowest << " to " << highest;
    }
  }
}

TEST(Encoding, RecoversTheLevelsOfAGridWithAnyScaleToWithinTheRoundingOfBf16) {
  std::vector<float> scales(1000);
  for (size_t i = 0; i < scales.size(); ++i) scales[i] = 0.003f * std::pow(1.002f, i);
  for (const auto& [lowest, highest] : {std::pair{-8, 7}, {-7, 7}, {-5, 6}, {-5, 2}, {-3, 3}}) {
    const std::vector<float> grid = Grid(scales, lowest, highest);
    const std::vector<float> recovered = ThroughBf16("q4_0", grid);
    for (size_t i = 0; i < grid.size(); ++i) ASSERT_NEAR(recovered[i], grid[i], std::abs(grid[i]) / 128) << i;
  }
}

void ExpectFitsCodebook(const Codebook& codebook, const Block& block) {
  const auto indices = std::span(block.indices).first(kMaxBlockSize / codebook.width);
  ASSERT_LT(std::ranges::max(indices), codebook.entries.size());
  EXPECT_LT(std::ranges::max(block.signs), uint64_t{1} << codebook.sign_bits());
}

// Kernels pack each field into the bits that the description gives it.
void ExpectFits(const Encoding& encoding, const Block& block) {
  EXPECT_LT(std::ranges::max(std::span(block.codes).first(encoding.block_size)), 1 << encoding.bits);
  EXPECT_TRUE(encoding.has_offset || block.offset == 0);
  for (int group = 0; group < encoding.block_size / encoding.group_size; ++group) {
    const auto fits = [](uint8_t value, int bits) { return bits == 0 ? value == 1 : value < 1 << bits; };
    const int bias =
        encoding.group_scale_format == GroupScaleFormat::kSigned ? 1 << (encoding.group_scale_bits - 1) : 0;
    EXPECT_TRUE(fits(block.group_scales[group] + bias, encoding.group_scale_bits));
    EXPECT_TRUE(fits(block.group_offsets[group], encoding.group_offset_bits));
  }
}

TEST(Encoding, ReadsBlocksThatFitItsDescription) {
  for (const Encoding& encoding : AllEncodings()) {
    SCOPED_TRACE(encoding.name);
    const auto stored = Oracle<std::byte>(Cat(encoding.name, ".stored"));
    for (size_t start = 0; encoding.has_blocks() && start < stored.size(); start += encoding.block_bytes) {
      Block block;
      std::memset(&block, 0xFF, sizeof block);
      encoding.read(&stored[start], block);
      if (encoding.codebook != nullptr) {
        ASSERT_NO_FATAL_FAILURE(ExpectFitsCodebook(*encoding.codebook, block));
        LookUpCodes(encoding, block);
      }
      ExpectFits(encoding, block);
    }
  }
}

TEST(Encoding, DoesNotHideAWeightThatIsNotFinite) {
  for (const Encoding& encoding : AllEncodings()) {
    if (!CanEncode(encoding)) continue;
    for (const float bad : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
      std::vector<float> weights(kMaxBlockSize, 1);
      weights[7] = bad;
      EXPECT_FALSE(std::isfinite(RoundTrip(encoding, weights)[7])) << encoding.name;
    }
  }
}

TEST(Encoding, QuantizesWeightsTooSmallToInvertAsZero) {
  std::vector<float> weights(32, 0);
  weights[3] = 1e-40f;
  for (const char* name : {"q4_0", "q8_0"}) EXPECT_THAT(RoundTrip(*FindEncoding(name), weights), testing::Each(0));
}

TEST(Half, ConvertsEveryValueAndRoundsEveryTieToEven) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10;
    const float step = std::ldexp(1.0f, std::max(exponent, 1) - 25);
    const float value = step * ((bits & 0x3FF) + (exponent == 0 ? 0 : 0x400));
    ASSERT_EQ(HalfToFloat(bits), value);
    ASSERT_EQ(HalfToFloat(bits | 0x8000), -value);
    ASSERT_EQ(FloatToHalf(-value), bits | 0x8000);
    const float tie = value + step / 2;
    ASSERT_EQ(FloatToHalf(std::nextafter(tie, 0.0f)), bits);
    ASSERT_EQ(FloatToHalf(tie), bits + bits % 2);
    ASSERT_EQ(FloatToHalf(std::nextafter(tie, 1e9f)), bits + 1);
  }
  EXPECT_EQ(HalfToFloat(0xFC00), -std::numeric_limits<float>::infinity());
  EXPECT_TRUE(std::isnan(HalfToFloat(0x7C01)));
}

TEST(E4M3, ConvertsEveryValueAndRoundsEveryTieToEven) {
  for (int bits = 0; bits < 0x7F; ++bits) {
    const int exponent = bits >> 3;
    const float step = std::ldexp(1.0f, std::max(exponent, 1) - 10);
    const float value = step * ((bits & 7) + (exponent == 0 ? 0 : 8));
    ASSERT_EQ(E4M3ToFloat(bits), value);
    ASSERT_EQ(E4M3ToFloat(bits | 0x80), -value);
    ASSERT_EQ(FloatToE4M3(-value), bits | 0x80);
    const float tie = value + step / 2;
    ASSERT_EQ(FloatToE4M3(std::nextafter(tie, 0.0f)), bits);
    ASSERT_EQ(FloatToE4M3(tie), bits + bits % 2);
    ASSERT_EQ(FloatToE4M3(std::nextafter(tie, 1e9f)), std::min(bits + 1, 0x7E));
  }
  EXPECT_EQ(E4M3ToFloat(FloatToE4M3(-std::numeric_limits<float>::infinity())), -448);
  EXPECT_TRUE(std::isnan(E4M3ToFloat(FloatToE4M3(std::numeric_limits<float>::quiet_NaN()))));
  EXPECT_TRUE(std::isnan(E4M3ToFloat(0xFF)));
}

}  // namespace
}  // namespace gemcut
