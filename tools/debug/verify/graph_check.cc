#include "tools/debug/verify/graph_check.h"

#include "ir/dialect/values.h"

namespace gemcut::verify {
namespace {

using reference::Data;

absl::Status FoundFault() { return absl::AbortedError("a fault was found"); }

bool IsRounding(mlir::Operation* op) { return mlir::isa<ir::QuantizeOp, ir::EncodeOp>(op); }

Fault NotFiniteIn(mlir::Value value, const std::string& name, const reference::Datum& datum, const Data& operands,
                  const Step& step) {
  mlir::Operation* op = value.getDefiningOp();
  const Tensor rows = RowsOf(datum, value.getType(), step);
  const std::optional<Element> first = FirstNotFinite(rows, mlir::isa<ir::MaskOp, ir::AttentionPartsOp>(op));
  if (!first) return nullptr;
  Fault fault = FaultAt("not finite", step, value, name, first->row);
  fault["element"] = {{"head", first->head},
                      {"index", first->index},
                      {"actual", Number(rows.at(first->row, first->head, first->index))}};
  auto write = mlir::dyn_cast<ir::CacheWriteOp>(op);
  if (!write) return fault;
  const int64_t heads = rows.heads / 2;
  mlir::OpOperand& written = first->head < heads ? write.getKeysMutable() : write.getValuesMutable();
  fault["element"]["head"] = first->head % heads;
  fault["element"]["expected"] =
      std::get<Tensor>(*operands[written.getOperandNumber()]).at(first->row, first->head % heads, first->index);
  fault["overflow"] = ir::NameOf(written.get());
  return fault;
}

}  // namespace

absl::StatusOr<Fault> GraphCheck::RunPrimitives(const Step& step) {
  Fault fault;
  known_.clear();
  const auto visit = [&](mlir::Operation* op, llvm::ArrayRef<std::string> names,
                         const Data& operands) -> absl::StatusOr<Data> {
    if (IsRounding(op)) return operands;  // An edited graph may be from any stage.
    ASSIGN_OR_RETURN(Data results, evaluate_(op, operands));
    if (ir::IsWeightOp(op)) return results;
    for (const auto& [value, name, datum] : llvm::zip_equal(op->getResults(), names, results)) {
      known_[name] = {datum, value.getType()};
      if (!mlir::isa<ir::CacheType>(value.getType()) && tensors_.Wants(name)) {
        tensors_.Add(name, value.getType(), RowsOf(*datum, value.getType(), step));
      }
      if (fault.is_null()) fault = NotFiniteIn(value, name, *datum, operands, step);
    }
    if (!fault.is_null()) return FoundFault();
    return results;
  };
  reference::Interpreter interpreter(*stages_.front().module, nullptr);
  interpreter.caches() = caches_;
  absl::StatusOr<std::vector<float>> logits =
      interpreter.Run(step.entry, step.batch, reference::ThroughDispatches(visit));
  if (!fault.is_null()) return fault;
  ASSIGN_OR_RETURN(logits_, std::move(logits));
  caches_ = std::move(interpreter.caches());
  return fault;
}

Fault GraphCheck::Substitute(mlir::Value value, const std::string& name, const Step& step,
                             std::shared_ptr<const reference::Datum>& result) const {
  const auto found = known_.find(name);
  if (found == known_.end()) return nullptr;
  const auto& [datum, type] = found->second;
  if (ir::IsWanted(type) && !ir::IsWanted(value.getType())) return nullptr;
  const Tensor actual = RowsOf(*result, value.getType(), step);
  Tensor expected = RowsOf(*datum, type, step);
  if (ir::IsWanted(value.getType()) && !ir::IsWanted(type)) expected = TakeRows(expected, step.batch.wanted);
  const std::vector<double> errors = RowErrors(actual, expected);
  const auto wrong = std::ranges::find_if(errors, [](double error) { return error > kRoundingLimit; });
  if (wrong == errors.end()) {
    if (std::holds_alternative<Tensor>(*result)) result = reference::Share(std::move(expected));
    return nullptr;
  }
  const int64_t row = wrong - errors.begin();
  Fault fault = FaultAt("pass", step, value, name, row);
  AddDifference(fault, actual, expected, row, kRoundingLimit);
  return fault;
}

absl::StatusOr<Fault> GraphCheck::Compare(const Stage& stage, const Step& step,
                                          const std::vector<reference::Cache>& caches) const {
  Fault fault;
  const auto visit = [&](mlir::Operation* op, llvm::ArrayRef<std::string> names,
                         const Data& operands) -> absl::StatusOr<Data> {
    if (IsRounding(op)) return operands;
    ASSIGN_OR_RETURN(Data results, evaluate_(op, operands));
    for (const auto& [value, name, result] : llvm::zip_equal(op->getResults(), names, results)) {
      fault = Substitute(value, name, step, result);
      if (!fault.is_null()) return FoundFault();
    }
    return results;
  };
  reference::Interpreter interpreter(*stage.module, nullptr);
  interpreter.caches() = caches;
  const absl::StatusOr<std::vector<float>> logits =
      interpreter.Run(step.entry, step.batch, reference::ThroughDispatches(visit));
  if (absl::IsCancelled(logits.status())) return logits.status();
  if (fault.is_null()) {
    if (logits.ok() && RowErrors(AsRow(*logits), AsRow(logits_)).front() <= kRoundingLimit) return fault;
    fault = {{"kind", "pass"},
             {"entry", step.entry},
             {"position", step.batch.positions.back()},
             {"cause", logits.ok() ? "the entry point returns other logits" : std::string(logits.status().message())}};
  }
  fault["pass"] = stage.name;
  return fault;
}

absl::StatusOr<Fault> GraphCheck::Run(const Step& step) {
  const std::vector<reference::Cache> before = caches_;
  ASSIGN_OR_RETURN(Fault fault, RunPrimitives(step));
  if (!fault.is_null()) return fault;
  size_t right = 0, wrong = stages_.size() - 1;
  ASSIGN_OR_RETURN(fault, Compare(stages_[wrong], step, before));
  while (!fault.is_null() && wrong - right > 1) {
    const size_t middle = (right + wrong) / 2;
    ASSIGN_OR_RETURN(Fault earlier, Compare(stages_[middle], step, before));
    (earlier.is_null() ? right : wrong) = middle;
    if (!earlier.is_null()) fault = std::move(earlier);
  }
  return fault;
}

}  // namespace gemcut::verify
