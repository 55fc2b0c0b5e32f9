#include "backends/cpu/visible_keys.h"

namespace gemcut::cpu {

using kernel::Int;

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

}  // namespace gemcut::cpu
