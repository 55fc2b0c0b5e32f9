#include "backends/cpu/attention/visible_keys.h"

namespace gemcut::cpu {
namespace {

using kernel::Int;

Val IndexOperand(const Frame& frame, mlir::Operation* op, unsigned operand, Val row) {
  return LoadIndex(frame.ArgumentRow(op->getOperand(operand), row));
}

}  // namespace

VisibleKeys::VisibleKeys(Val position, std::optional<Val> until, int64_t window)
    : first_(0), last_(until.value_or(position)), windowed_(window != 0) {
  if (windowed_) first_ = Max(position - (window - 1), 0);
  if (windowed_ && until) last_ = Min(*until, position + (window - 1));
}

Val VisibleKeys::Among(Val first_key) const {
  const Val keys = kernel::Iota(kRowLanes) + Convert(Int(32), first_key);
  const Val not_later = keys <= Convert(Int(32), last_);
  return windowed_ ? not_later & (keys >= Convert(Int(32), first_)) : not_later;
}

RowOfKeys::RowOfKeys(const Frame& frame, mlir::Operation* op, Val row)
    : frame_(frame),
      cache_(op->getOperand(1)),
      visible_(IndexOperand(frame, op, 2, row),
               op->getNumOperands() > 4 ? std::optional(IndexOperand(frame, op, 4, row)) : std::nullopt,
               mlir::cast<ir::CacheType>(cache_.getType()).getWindow()),
      sequence_(IndexOperand(frame, op, 3, row)) {}

}  // namespace gemcut::cpu
