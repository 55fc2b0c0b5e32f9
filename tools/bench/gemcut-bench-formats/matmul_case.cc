#include "tools/bench/gemcut-bench-formats/matmul_case.h"

#include <cmath>
#include <random>

#include "absl/strings/str_replace.h"
#include "mlir/Parser/Parser.h"
#include "runtime/platform/arithmetic.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/driver/compile_module.h"

namespace gemcut::bench {
namespace {

constexpr std::string_view kPreamble = R"(
!ids = tensor<?xi32>
!wanted = tensor<?xi32, #gemcut.wanted>
!inputs = !gemcut.matrix<$TOKENSx$INPUTS, f32>
!scores = !gemcut.matrix<$TOKENSx$EXPERTS, f32>
!weights = !gemcut.matrix<$STACK$OUTPUTSx$INPUTS, $ENCODING>
!x = tensor<?x$INPUTSxf32>
!y = tensor<?x$RESULTSxf32>
!logits = tensor<?x$RESULTSxf32, #gemcut.wanted>
gemcut.weight @inputs from "inputs" : !inputs
gemcut.weight @scores from "scores" : !scores
)";

constexpr std::string_view kEntryPoint = R"(
gemcut.weight @weights$NUMBER from "weights$NUMBER" : !weights
func.func @"$NUMBER"(%tokens: !ids, %positions: !ids, %sequences: !ids, %wanted: !wanted) -> !logits
    attributes {gemcut.inputs = ["tokens", "positions", "sequences", "wanted"], gemcut.outputs = ["products"]} {
  %inputs = gemcut.load @inputs : !inputs
  %w = gemcut.load @weights$NUMBER : !weights
  %x = gemcut.gather %inputs[%tokens] : !inputs, !ids -> !x
  $PRODUCT
  %logits = gemcut.select_rows %y[%wanted] : !y, !wanted -> !logits
  return %logits : !logits
}
)";

constexpr std::string_view kProduct = "%y = gemcut.linear %x, %w : (!x, !weights) -> !y";

// Packed QAT rounds its rows to integers itself.
constexpr std::string_view kIntegerProduct = R"(
  %whole = gemcut.quantize %x : !x -> tensor<?x$INPUTSxi8>
  %y = gemcut.linear %whole, %w : (tensor<?x$INPUTSxi8>, !weights) -> !y
)";

constexpr std::string_view kExpertProduct = R"(
  %table = gemcut.load @scores : !scores
  %scores = gemcut.gather %table[%tokens] : !scores, !ids -> tensor<?x$EXPERTSxf32>
  %choices, %shares = gemcut.route %scores : tensor<?x$EXPERTSxf32> -> tensor<?x$CHOSENxi32>, tensor<?x$CHOSENx1xf32>
  %each = gemcut.linear %x, %w choosing %choices
      : (!x, !weights choosing tensor<?x$CHOSENxi32>) -> tensor<?x$CHOSENx$OUTPUTSxf32>
  %y = gemcut.reshape %each : tensor<?x$CHOSENx$OUTPUTSxf32> -> !y
)";

std::string ModuleText(const MatmulCase& matmul) {
  const std::string_view product = matmul.experts                           ? kExpertProduct
                                   : matmul.encoding->is_unscaled_integer() ? kIntegerProduct
                                                                            : kProduct;
  std::string text(kPreamble);
  for (int64_t number = 0; number < matmul.entry_points(); ++number) {
    text += absl::StrReplaceAll(Cat(kEntryPoint), {{"$NUMBER", Cat(number)}, {"$PRODUCT", Cat(product)}});
  }
  return absl::StrReplaceAll(text, {{"$TOKENS", Cat(kTokens)},
                                    {"$EXPERTS", Cat(kExperts)},
                                    {"$CHOSEN", Cat(kChosenExperts)},
                                    {"$STACK", matmul.experts ? Cat(kExperts, "x") : ""},
                                    {"$INPUTS", Cat(matmul.inputs)},
                                    {"$OUTPUTS", Cat(matmul.outputs)},
                                    {"$RESULTS", Cat(matmul.outputs * (matmul.experts ? kChosenExperts : 1))},
                                    {"$ENCODING", Cat(matmul.encoding->name)}});
}

// Draws random bytes until a block's weights are normal numbers, because some processors are slow on the others.
std::vector<std::byte> RandomRow(const Encoding& encoding, int64_t columns, std::mt19937& random) {
  std::vector<std::byte> row(encoding.RowBytes(columns));
  std::vector<float> weights(encoding.block_size);
  const auto ordinary = [](float x) { return x == 0 || (std::abs(x) > 1e-6f && std::abs(x) < 1e6f); };
  for (size_t first = 0; first < row.size(); first += encoding.block_bytes) {
    const std::span block(&row[first], encoding.block_bytes);
    do {
      std::ranges::generate(block, [&] { return static_cast<std::byte>(random()); });
      Decode(encoding, block, weights);
    } while (!std::ranges::all_of(weights, ordinary));
  }
  return row;
}

std::vector<float> Scores() {
  std::vector<float> scores(kTokens * kExperts);
  for (int64_t i = 0; i < kTokens * kChosenExperts; ++i) scores[i / kChosenExperts * kExperts + i % kExperts] = 1;
  return scores;
}

// No kernel's speed depends on its weights' values, so every row is the same one.
WeightSource Weights(const MatmulCase& matmul) {
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every run times the same work.
  std::vector<float> inputs(kTokens * matmul.inputs);
  std::ranges::generate(inputs, [&] { return static_cast<float>(random() % 255) - 127; });
  return [inputs, scores = Scores(), row = RandomRow(*matmul.encoding, matmul.inputs, random)](
             std::string_view symbol, int64_t first, int64_t count, std::vector<std::byte>& buffer) {
    if (symbol == "inputs" || symbol == "scores") {
      const std::span<const float> table = symbol == "inputs" ? inputs : scores;
      const size_t width = table.size() / kTokens;
      return std::as_bytes(table.subspan(first * width, count * width));
    }
    buffer.resize(count * row.size());
    for (int64_t i = 0; i < count; ++i) std::ranges::copy(row, &buffer[i * row.size()]);
    return Bytes(buffer);
  };
}

}  // namespace

int64_t MatmulCase::entry_points() const { return CeilDiv(least_bytes, matrix_bytes() * (experts ? kExperts : 1)); }

int64_t MatmulCase::BytesRead(int64_t rows) const {
  return matrix_bytes() * (experts ? std::min(kExperts, rows * kChosenExperts) : 1);
}

int64_t MatmulCase::MultiplyAdds(int64_t rows) const {
  return rows * outputs * inputs * (experts ? kChosenExperts : 1);
}

absl::Status CompileCase(const MatmulCase& matmul, const cpu::Target& target, const std::filesystem::path& output) {
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(ModuleText(matmul), context.get());
  GEMCUT_CHECK(module);
  const ArtifactContents contents = SyntheticContents("matmul", Weights(matmul));
  return CompileModule(*module, contents, {.targets = {target}, .output = output});
}

}  // namespace gemcut::bench
