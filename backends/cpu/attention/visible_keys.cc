#include "backends/cpu/attention/visible_keys.h"

namespace gemcut::cpu {
namespace {

using kernel::Int;

Val IndexOfRow(const Frame& frame, mlir::Value indices, Val row) { return LoadIndex(frame.ArgumentRow(indices, row)); }

}  // namespace

Val RowMask::Among(Val first_key) const {
  const Val keys = kernel::Iota(kRowLanes) + Convert(Int(32), first_key);
  const Val not_later = keys <= Convert(Int(32), keys_.last);
  return windowed_ ? not_later & (keys >= Convert(Int(32), keys_.first)) : not_later;
}

RowOfKeys::RowOfKeys(const Frame& frame, ir::AttentionOpInterface op, Val row)
    : frame_(frame),
      cache_(op.getCache()),
      visible_(IndexOfRow(frame, op.getPositions(), row),
               op.getUntil() ? std::optional(IndexOfRow(frame, op.getUntil(), row)) : std::nullopt,
               op.getCache().getType().getWindow()),
      sequence_(IndexOfRow(frame, op.getSequences(), row)) {}

}  // namespace gemcut::cpu
