#include "tools/debug/values/logit_lens.h"

#include "ir/dialect/values.h"
#include "runtime/platform/interrupt.h"
#include "tools/debug/values/maths/rows.h"

namespace gemcut::values {

using reference::Data;
using reference::Tensor;

std::map<int64_t, mlir::Value> ResidualStreams(mlir::func::FuncOp entry, int64_t width) {
  std::map<int64_t, mlir::Value> streams;
  for (mlir::Operation& op : entry.front()) {
    const std::optional<int64_t> layer = ir::LayerOf(&op);
    if (!layer || op.getNumResults() != 1) continue;
    const auto type = mlir::dyn_cast<mlir::RankedTensorType>(op.getResult(0).getType());
    if (!type || type.getRank() != 2 || ir::LastAxis(type) != width) continue;
    if (llvm::any_of(op.getUsers(), [&](mlir::Operation* user) { return ir::LayerOf(user) != layer; }))
      streams[*layer] = op.getResult(0);
  }
  return streams;
}

void LogitLens::Note(mlir::Operation* op, const Data& operands) {
  const auto follows = [&](mlir::Value value) { return value == last_ || following_.contains(value); };
  if (llvm::none_of(op->getOperands(), follows)) return;
  following_.insert_range(op->getResults());
  Data& weights = head_.emplace_back(op, operands).second;
  for (auto [operand, datum] : llvm::zip(op->getOperands(), weights)) {
    if (ir::IsWeight(operand.getType())) continue;
    datum = nullptr;
    works_ &= follows(operand) || mlir::isa<ir::SelectRowsOp>(op);
  }
}

absl::StatusOr<std::shared_ptr<const reference::Datum>> LogitLens::RunHead(Tensor rows, mlir::Value logits,
                                                                           const reference::Visitor& evaluate) const {
  llvm::DenseMap<mlir::Value, std::shared_ptr<const reference::Datum>> known;
  known[last_] = reference::Share(std::move(rows));
  for (auto [op, operands] : head_) {
    RETURN_IF_ERROR(CheckInterrupt());
    for (auto [operand, datum] : llvm::zip(op->getOperands(), operands)) {
      if (datum == nullptr) datum = known.lookup(operand);
      if (operand.hasOneUse()) known.erase(operand);
    }
    ASSIGN_OR_RETURN(const Data results, mlir::isa<ir::SelectRowsOp>(op) ? operands : evaluate(op, {}, operands));
    for (const auto [result, datum] : llvm::zip(op->getResults(), results)) known[result] = datum;
  }
  if (known.contains(logits)) return known[logits];
  return Invalid("the logits do not depend on the last layer; correct the graph");
}

absl::StatusOr<nlohmann::json> LogitLens::Predict(std::span<const Tensor> streams, mlir::Value logits,
                                                  const reference::Visitor& evaluate) const {
  constexpr int64_t kRowsAtOnce = 128;  // Each has a vocabulary of logits.
  constexpr size_t kTokensShown = 5;
  nlohmann::json layers = nlohmann::json::array();
  const int64_t positions = streams.front().rows;
  for (size_t count = 0; !streams.empty(); streams = streams.subspan(count)) {
    count = std::clamp<size_t>(kRowsAtOnce / positions, 1, streams.size());
    Tensor rows(0, 1, streams.front().width);
    for (const Tensor& stream : streams.first(count)) llvm::append_range(rows.values, stream.values);
    rows.rows = static_cast<int64_t>(count) * positions;
    ASSIGN_OR_RETURN(const auto result, RunHead(std::move(rows), logits, evaluate));
    const auto& scores = std::get<Tensor>(*result);
    for (int64_t row = 0; row < scores.rows; ++row) {
      if (row % positions == 0) layers.emplace_back();
      nlohmann::json& tokens = layers.back().emplace_back(nlohmann::json::array());
      for (const Ranked& token :
           Likeliest(std::span(scores.values).subspan(row * scores.width, scores.width), kTokensShown))
        tokens.push_back({token.index, std::round(token.value * 1e4) / 1e4});
    }
  }
  return layers;
}

}  // namespace gemcut::values
