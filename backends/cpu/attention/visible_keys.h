// Which keys a row sees, and where they lie.
#pragma once

#include <optional>

#include "backends/cpu/rowwise/row_ops.h"

namespace gemcut::cpu {

class VisibleKeys {
 public:
  // Without `until`, a row sees no key after its own. A window of 0 is none.
  VisibleKeys(Val position, std::optional<Val> until, int64_t window);

  Val first() const { return first_; }
  Val end() const { return last_ + 1; }

  // Whether the row sees each of the 16 keys from `first_key`.
  Val Among(Val first_key) const;

  // Of the page that starts at `first_key`: whether the row sees any, and which slots.
  Val AnyInPage(Val first_key) const { return FirstSlot(first_key) < EndSlot(first_key); }
  Val FirstSlot(Val first_key) const { return Max(first_ - first_key, 0); }
  Val EndSlot(Val first_key) const { return Min(end() - first_key, kPageTokens); }

 private:
  Val first_, last_;
  bool windowed_;
};

// The keys of one row of an op that reads a cache. Its operands are input, cache, positions, sequences and perhaps
// until.
class RowOfKeys {
 public:
  RowOfKeys(const Frame& frame, mlir::Operation* op, Val row);

  const VisibleKeys& visible() const { return visible_; }
  Val Page(Val first_key) const { return frame_.Page(cache_, sequence_, first_key); }

 private:
  const Frame& frame_;
  mlir::Value cache_;
  VisibleKeys visible_;
  Val sequence_;
};

}  // namespace gemcut::cpu
