// Which keys a row sees.
#pragma once

#include "backends/cpu/row_ops.h"

namespace gemcut::cpu {

// The first key that a row at `position` sees.
Val FirstVisibleKey(Val position, int64_t window);

// Whether each of the 16 keys from `first_key` is one that a row at `position` sees.
Val AreVisible(Val first_key, Val position, int64_t window);

}  // namespace gemcut::cpu
