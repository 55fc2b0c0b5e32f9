#include "tools/debug/verify/kernel_reference.h"

#include "ir/dialect/values.h"

namespace gemcut::verify {
namespace {

constexpr double kNudgeOverLimit = 0.05;
constexpr double kHalvesNudge = 5e-4;  // The relative error of a sum whose terms are rounded to f16.
constexpr uint32_t kNudgeSeeds = 3;    // Each runs both ways, so every rounding that could flip does.
constexpr double kNudgeMargin = 3;

// The ops that compute `value` from the kernel's arguments and its other checked results, in order.
std::vector<mlir::Operation*> OpsBehind(mlir::Value value, mlir::func::FuncOp kernel) {
  llvm::DenseSet<mlir::Operation*> needed = {value.getDefiningOp()};
  std::vector<mlir::Operation*> ops;
  for (mlir::Operation& op : llvm::reverse(kernel.front())) {
    if (!needed.contains(&op)) continue;
    if (!mlir::isa<ir::ReshapeOp>(op)) ops.insert(ops.begin(), &op);
    for (const mlir::Value operand : op.getOperands()) {
      const bool is_seen =
          !ir::IsQuantized(operand.getType()) && llvm::is_contained(kernel.front().back().getOperands(), operand);
      if (!is_seen) needed.insert(operand.getDefiningOp());
    }
  }
  return ops;
}

}  // namespace

KernelReference::KernelReference(ir::DispatchOp dispatch, const reference::Data& operands, const Step& step,
                                 const reference::Evaluator& evaluate, double limit)
    : dispatch_(dispatch),
      kernel_(ir::KernelOf(dispatch)),
      operands_(operands),
      step_(step),
      evaluate_(evaluate),
      limit_(limit) {}

absl::Status KernelReference::Run() {
  const auto visit = [&](mlir::Operation* op, auto /*names*/, const reference::Data& operands) {
    absl::StatusOr<reference::Data> results = evaluate_(op, operands);
    if (results.ok() && mlir::isa<ir::LinearOp>(op) && op->getPrevNode() == nullptr) products_[op] = *results;
    return results;
  };
  ASSIGN_OR_RETURN(results_, Walk(dispatch_, operands_, visit));
  return absl::OkStatus();
}

absl::StatusOr<reference::Data> KernelReference::RunNudged(double amount, uint32_t seed) {
  return Walk(
      dispatch_, operands_,
      [&](mlir::Operation* op, auto /*names*/, reference::Data operands) -> absl::StatusOr<reference::Data> {
        if (products_.contains(op)) return products_[op];
        for (const auto& [value, datum] : llvm::zip_equal(op->getOperands(), operands)) {
          const auto* tensor = std::get_if<Tensor>(datum.get());
          if (tensor == nullptr || ir::IsWeight(value.getType())) continue;
          // Only a linear's output on cooperative matrices has the error of f16.
          const bool is_coarse = limit_ > kRoundingLimit && value.template getDefiningOp<ir::LinearOp>();
          datum = reference::Share(Nudged(
              *tensor, amount * (is_coarse ? kHalvesNudge : kNudgeOverLimit * kRoundingLimit), seed += kNudgeSeeds));
        }
        return evaluate_(op, operands);
      });
}

Tensor KernelReference::Rows(size_t result, const reference::Datum& datum) const {
  return RowsOf(datum, dispatch_->getResult(result).getType(), step_);
}

absl::StatusOr<KernelReference::Verdict> KernelReference::Judge(size_t result, const reference::Datum& actual) {
  const Tensor expected = Rows(result, *results_[result]);
  const std::vector<double> errors = RowErrors(Rows(result, actual), expected);
  std::vector<double> limits(errors.size(), limit_);
  if (const double most = std::ranges::max(errors); most > limit_ && std::isfinite(most)) {
    for (uint32_t trial = nudged_.size(); trial < 2 * kNudgeSeeds; ++trial) {
      ASSIGN_OR_RETURN(nudged_.emplace_back(), RunNudged(trial % 2 == 0 ? 1 : -1, trial / 2));
    }
    for (const reference::Data& nudged : nudged_) {
      const std::vector<double> moved = RowErrors(Rows(result, *nudged[result]), expected);
      for (size_t row = 0; row < limits.size(); ++row) {
        if (std::isfinite(moved[row])) limits[row] = std::max(limits[row], limit_ + kNudgeMargin * moved[row]);
      }
    }
  }
  Verdict worst = {0, 0, limit_};
  for (int64_t row = 0; row < std::ssize(errors) && worst.error <= worst.limit; ++row) {
    if (errors[row] * worst.limit > worst.error * limits[row]) worst = {row, errors[row], limits[row]};
  }
  return worst;
}

Fault KernelReference::Describe(size_t result, const std::string& name, const reference::Datum& actual,
                                const Verdict& verdict) const {
  mlir::func::FuncOp kernel = kernel_;
  const mlir::Value value = kernel.front().back().getOperand(result);
  Fault fault = FaultAt("kernel", step_, ir::Unreshaped(value).getDefiningOp() ? ir::Unreshaped(value) : value, name,
                        verdict.row);
  AddDifference(fault, Rows(result, actual), Rows(result, *results_[result]), verdict.row, verdict.limit);
  fault["kernel"] = kernel.getName().str();
  const std::vector<mlir::Operation*> behind = OpsBehind(value, kernel);
  const ir::Names names = ir::NamesInside(dispatch_, kernel);
  size_t first_name = 0;
  for (mlir::Operation& op : kernel.front()) {
    if (llvm::is_contained(behind, &op)) {
      const size_t own = &op == value.getDefiningOp() ? mlir::cast<mlir::OpResult>(value).getResultNumber() : 0;
      fault["suspects"].push_back({{"op", op.getName().stripDialect().str()}, {"value", names[first_name + own]}});
    }
    first_name += op.getNumResults();
  }
  return fault;
}

}  // namespace gemcut::verify
