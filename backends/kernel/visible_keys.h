// The attention mask of one row, for every backend: causal, sliding-window or bidirectional.
#pragma once

#include <optional>

#include "backends/kernel/expression.h"

namespace gemcut::kernel {

// The first and the last key that a row sees.
struct VisibleKeys {
  // Without `until`, the row sees no key after its own position. A window of 0 is no window.
  static VisibleKeys Of(Val position, std::optional<Val> until, int64_t window) {
    const Val first = window == 0 ? Broadcast(position.type(), 0) : Max(position - (window - 1), 0);
    return {first, until.value_or(position)};
  }

  Val end() const { return last + 1; }

  Val Has(Val key) const {
    const Val not_before = key >= first;
    return not_before & (key <= last);
  }

  Val first, last;
};

}  // namespace gemcut::kernel
