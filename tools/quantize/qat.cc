#include "tools/quantize/qat.h"

#include "backends/weights/weights.h"
#include "ir/encodings/grid.h"

namespace gemcut::quantize {
namespace {

bool IsOnQatGrid(const Matrix& matrix, const WeightSource& weights) {
  std::vector<float> row(matrix.type().getColumns());
  std::vector<std::byte> buffer;
  for (const int64_t number : {int64_t{0}, matrix.type().getAllRows() - 1}) {
    Decode(matrix.type().getEncoding(), EvaluateRows(matrix.value, number, 1, weights, buffer), row);
    for (size_t first = 0; first < row.size(); first += 32) {
      const std::span<const float, 32> block(&row[first], 32);
      const float largest = std::abs(std::ranges::max(block, {}, [](float weight) { return std::abs(weight); }));
      if (!blocks::FindGridScale(block, largest)) return false;
    }
  }
  return true;
}

}  // namespace

std::set<std::string> QatMatrices(std::span<const Site> sites, const WeightSource& weights) {
  std::set<std::string> names;
  int64_t lead = 0;
  for (const Site& site : sites) {
    for (const Matrix& matrix : site.matrices) {
      if (!matrix.layer) continue;
      if (IsOnQatGrid(matrix, weights)) names.insert(matrix.name);
      lead += names.contains(matrix.name) ? matrix.weights() : -matrix.weights();
    }
  }
  return lead > 0 ? names : std::set<std::string>();
}

}  // namespace gemcut::quantize
