// Every encoding, through each kernel that reads weights.
#include <array>
#include <cmath>
#include <cstdlib>

#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

bool TakesEveryCodebook() {
  const char* setting = std::getenv("TEST_CODEBOOKS");
  return setting != nullptr && std::string_view(setting) == "all";
}

// Kernels with codebooks are slow to compile. So by default a device takes one such encoding, which differs from test
// to test, and the devices together take them all.
std::vector<Encoding> EncodingsFor(const std::string& device, size_t test) {
  const auto has_codebook = [](const Encoding& encoding) { return encoding.codebook != nullptr; };
  const std::vector<std::string> devices = Device::NamesWith({"neon_i8mm", "vulkan", "metal", "neon"});
  const size_t place = std::ranges::find(devices, device) - devices.begin();
  const size_t own = (place + 2 * test) % std::ranges::count_if(AllEncodings(), has_codebook);
  std::vector<Encoding> encodings;
  size_t turn = 0;
  for (const Encoding& encoding : AllEncodings()) {
    if (!has_codebook(encoding) || turn++ == own || TakesEveryCodebook()) encodings.push_back(encoding);
  }
  return encodings;
}

// More than one chunk of a matmul, and never a power of two.
int64_t Columns(const Encoding& encoding) {
  return encoding.block_size * (encoding.block_size == 256 ? 3 : 256 / encoding.block_size + 1);
}

TEST_P(Kernels, GatherDecodesEveryEncodingFromPanelsAndLines) {
  // The CPU's targets alternate between the two layouts.
  bool in_lines = GetParam() == "portable" || GetParam().starts_with("avx512");
  const auto any_byte = [&](int64_t, int64_t) { return m.Between(0, 255); };  // NaNs too.
  for (const Encoding& encoding : EncodingsFor(GetParam(), 0)) {
    const int64_t columns = encoding.has_blocks() ? 2 * encoding.block_size : 37;
    m.Clear();
    Term table = encoding.quantized() ? m.Blocks(encoding, ModuleText::kTokens, columns, any_byte)
                                      : m.Matrix(encoding.name, ModuleText::kTokens, columns);
    if (in_lines && !is_gpu()) table = m.InLines(table);
    Add(Cat(encoding.name), m.Gather(table, columns), {.exact = true});
    in_lines = !in_lines;
  }
  CheckAll();
}

TEST_P(Kernels, LinearTakesF32RowsInEveryEncodingAndAnyShape) {
  for (const Encoding& encoding : EncodingsFor(GetParam(), 1)) {
    const int64_t outputs = m.Between(2, 140);
    const int64_t columns = encoding.block_size * m.Between(1, 600 / encoding.block_size);
    m.Clear();
    const Term x = m.Input(columns);
    Add(Cat(encoding.name), m.Linear(x, m.Matrix(encoding.name, outputs, columns)), {.attributes = kF32Activations});
  }
  for (const auto& [encoding, outputs, columns] : {std::tuple{"f32", 1, 1}, {"f16", 1, 172}, {"bf16", 65, 17}}) {
    m.Clear();
    const Term x = m.Input(columns);
    Add(Cat(encoding, " ", outputs, "x", columns), m.Linear(x, m.Matrix(encoding, outputs, columns)));
  }
  CheckAll();
}

// A weight that f16 would hold badly or not at all, against an input that makes it count.
TEST_P(Kernels, LinearTakesWeightsPastEitherEndOfF16) {
  for (const float size : {0x1p-30f, 0x1p30f}) {
    std::vector<float> weights = m.Uniform(70 * 64, -size, size);
    std::vector<float> rows = m.Uniform(ModuleText::kTokens * 64);
    for (size_t i = 0; i < weights.size(); i += 64) weights[i] *= 0x1p-16f;
    for (size_t i = 0; i < rows.size(); i += 64) rows[i] *= 0x1p16f;
    m.Clear();
    const Term x = m.Input(64, rows);
    Add(Cat("weights up to ", size), m.Linear(x, m.Matrix("bf16", 64, weights)));
  }
  CheckAll("matrices");
}

// Bytes at their limits: throughout a row for the first rows, and then in runs, so that each field meets each other's.
uint8_t ExtremeByte(int64_t row, int64_t index) {
  constexpr std::array<uint8_t, 4> kLimits = {0xFF, 0x00, 0x7F, 0x80};
  return kLimits[(index < 16 ? row >> 2 : index >= 192 ? row >> 4 : row) % 4];
}

// Rows that round to 127 and -127 alone, whose products overflow an int16 sum soonest.
std::vector<float> ExtremeRows(int64_t columns) {
  std::vector<float> values;
  for (const int64_t run : {1, 2, 4, 16, 1024}) {
    for (const float sign : {1, -1}) {
      for (int64_t i = 0; i < columns; ++i) values.push_back(i / run % 2 == 0 ? sign : -sign);
    }
  }
  return values;
}

// The codes at the ends of a table, and next to its middle, where E2M1 has its largest number.
uint8_t ExtremeIndices(int64_t row, int64_t /*index*/) { return std::array{0x77, 0xFF, 0x00, 0x88}[row % 4]; }

TEST_P(DotKernels, LinearTakesInt8RowsInEveryEncodingUpToTheLimitsOfBoth) {
  size_t turn = 0;
  for (const Encoding& encoding : EncodingsFor(GetParam(), 2)) {
    if (!encoding.has_integer_codes()) continue;
    const int64_t outputs = std::array{65, 17, 65, 172}[turn++ % 4];
    const int64_t columns = Columns(encoding);
    m.Clear();
    const Term x = m.InputClearOfTies(columns);
    Add(Cat(encoding.name), m.Linear(x, m.Matrix(encoding.name, outputs, columns)));
    m.Clear();
    const Term limits = m.Input(columns, ExtremeRows(columns));
    const Term matrix = m.Blocks(encoding, outputs, columns, encoding.table.empty() ? ExtremeByte : ExtremeIndices);
    Add(Cat(encoding.name, " limits"), m.Linear(limits, matrix));
  }
  // Less than a chunk, and less than a strip.
  for (const auto& [encoding, outputs, columns] : {std::tuple{"q4_0", 1, 96}, {"q5_1", 17, 32}, {"mxfp4", 1, 64}}) {
    m.Clear();
    const Term x = m.InputClearOfTies(columns);
    Add(Cat(encoding, " ", outputs, "x", columns), m.Linear(x, m.Matrix(encoding, outputs, columns)));
  }
  CheckAll();
  EXPECT_TRUE(Ran("q4_0 limits", "select_rows.gather.quantize", "quantize.linear"));
}

// IQ1 and MXFP4 have tables that start alike. The least GPU must find room for all four in its shared memory.
TEST_P(Kernels, OneKernelTakesSeveralCodebooks) {
  if (!is_gpu() && !TakesEveryCodebook()) GTEST_SKIP() << "a long test on a CPU";
  const Term x = m.InputClearOfTies(256);
  Term sum = m.Input(40);
  std::vector<Term> matrices;
  for (const char* name : {"iq1_m", "mxfp4", "iq2_s", "iq3_s"}) matrices.push_back(m.Matrix(name, 40, 256));
  for (const Term& part : m.Linear(x, matrices)) sum = m.Binary("add", sum, part);
  Add("four", sum);
  CheckAll("least");
}

TEST_P(Kernels, ExpertsTakeCodebooks) {
  if (!is_gpu() && GetParam() != "avx2" && !TakesEveryCodebook()) GTEST_SKIP() << "a long test on this CPU";
  const Term choices = m.Route(m.Input(5), 2).first;
  const Term x = m.InputClearOfTies(256);
  const Term gate = m.Linear(x, m.Stack("iq1_s", 5, 65, 256), choices);
  const Term up = m.Linear(x, m.Stack("iq3_xxs", 5, 65, 256), choices);
  Add("gate and up", m.Reshape(m.Binary("add", gate, up), 0));
  CheckAll("interpreted-nvidia");
}

// The integers are at their limits in the first rows, and then random.
std::vector<float> WholeRows(ModuleText& m, int64_t columns) {
  std::vector<float> values = ExtremeRows(columns);
  for (float& value : values) value = value > 0 ? 127 : -128;
  for (int64_t i = 0; i < 13 * columns; ++i) values.push_back(m.Between(-128, 127));
  return values;
}

TEST_P(DotKernels, LinearOfI8RowsIsExactUpToTheLimitsOfBothAndKeepsNans) {
  for (const auto& [name, outputs, columns] : {std::tuple{"i2", 65, 288}, {"i4", 17, 32}, {"i8", 17, 4128}}) {
    std::vector<float> rows = WholeRows(m, columns);
    rows.back() = rows[15 * columns + 5] = NAN;
    const auto byte = [&](int64_t row, int64_t) { return row < 4 ? ExtremeByte(row, 16) : m.Between(0, 255); };
    m.Clear();
    const Term x = m.Quantize(m.Input(columns, rows), "i8");
    Add(name, m.Linear(x, m.Blocks(*FindEncoding(name), outputs, columns, byte)), {.exact = true});
  }
  CheckAll("least");
}

// Int8 matrices are the default for such rows, and a driver may take their sums for unsigned.
TEST_P(LargeKernels, NegativeSumsOfI8RowsStayNegative) {
  const Term x = m.Quantize(m.Input(64, WholeRows(m, 64)), "i8");
  const auto byte = [&](int64_t, int64_t) { return m.Between(0, 255); };
  Add("i8", m.Linear(x, m.Blocks(*FindEncoding("i8"), 9, 64, byte)), {.exact = true, .lengths = {40}});
  CheckAll("matrices");
}

}  // namespace
}  // namespace gemcut::conformance
