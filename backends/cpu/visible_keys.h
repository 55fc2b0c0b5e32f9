// Which keys a row sees.
#pragma once

#include <optional>

#include "backends/cpu/row_ops.h"

namespace gemcut::cpu {

class VisibleKeys {
 public:
  // Without `until`, a row sees no key after its own. A window of 0 is none.
  VisibleKeys(Val position, std::optional<Val> until, int64_t window);

  Val first() const { return first_; }
  Val end() const { return last_ + 1; }

  // Whether the row sees each of the 16 keys from `first_key`.
  Val Among(Val first_key) const;

 private:
  Val first_, last_;
  bool windowed_;
};

}  // namespace gemcut::cpu
