#include "backends/cpu/visible_keys.h"

namespace gemcut::cpu {

using kernel::Int;

Val FirstVisibleKey(Val position, int64_t window) { return window == 0 ? Val(0) : Max(position - (window - 1), 0); }

Val AreVisible(Val first_key, Val position, int64_t window) {
  const Val keys = kernel::Iota(kRowLanes) + Convert(Int(32), first_key);
  const Val not_later = keys <= Convert(Int(32), position);
  return window == 0 ? not_later : not_later & (keys >= Convert(Int(32), FirstVisibleKey(position, window)));
}

}  // namespace gemcut::cpu
