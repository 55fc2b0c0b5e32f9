#include "tools/debug/verify/fault.h"

#include "ir/dialect/layer_names.h"
#include "ir/dialect/values.h"

namespace gemcut::verify {

Tensor RowsOf(const reference::Datum& datum, mlir::Type type, const Step& step) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return *tensor;
  if (const auto* indices = std::get_if<reference::Indices>(&datum)) {
    const int64_t width = mlir::cast<mlir::RankedTensorType>(type).getRank() == 1 ? 1 : ir::LastAxis(type);
    Tensor rows(std::ssize(*indices) / width, 1, width);
    std::ranges::copy(*indices, rows.values.begin());
    return rows;
  }
  const auto& cache = std::get<reference::Cache>(datum);
  Tensor rows(std::ssize(step.batch.positions), 2 * cache.heads, cache.head_size);
  for (int64_t row = 0; row < rows.rows; ++row) {
    const auto found = cache.entries.find({0, step.batch.positions[row]});
    if (found == cache.entries.end()) continue;
    std::ranges::copy(found->second.key.values, &rows.at(row, 0, 0));
    std::ranges::copy(found->second.value.values, &rows.at(row, cache.heads, 0));
  }
  return rows;
}

Fault FaultAt(const std::string& kind, const Step& step, mlir::Value value, const std::string& name, int64_t row) {
  const Batch& batch = step.batch;
  Fault fault = {{"kind", kind},
                 {"entry", step.entry},
                 {"position", batch.positions[ir::IsWanted(value.getType()) ? batch.wanted[row] : row]},
                 {"value", name},
                 {"op", value.getDefiningOp()->getName().stripDialect().str()}};
  if (const std::optional<int64_t> layer = ir::LayerOfValue(name)) fault["layer"] = *layer;
  return fault;
}

void AddDifference(Fault& fault, const Tensor& actual, const Tensor& expected, int64_t row, double limit) {
  fault["error"] = Number(RowErrors(actual, expected)[row]);
  fault["limit"] = limit;
  if (actual.values.size() != expected.values.size()) return;
  const auto [same_row, head, index] = Furthest(actual, expected, row);
  const int64_t offset = (row * expected.heads + head) * expected.width + index;
  fault["element"] = {{"head", head},
                      {"index", index},
                      {"actual", Number(actual.values[offset])},
                      {"expected", Number(expected.values[offset])}};
}

absl::StatusOr<Fault> FaultInWeights(const Artifact& artifact) {
  absl::Status weights = artifact.CheckWeights();
  if (absl::IsCancelled(weights)) return weights;
  return weights.ok() ? Fault() : Fault{{"kind", "artifact"}, {"cause", std::string(weights.message())}};
}

std::string DeviceLabel(const Placement& placement) {
  if (placement.gpu.empty()) return Cat("cpu (", placement.target->name()->str(), ")");
  return Cat(placement.device, " (", placement.gpu, ")");
}

nlohmann::json Number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "infinity" : "-infinity";
}

}  // namespace gemcut::verify
