// The keys that one row sees, by vector and by KV page.
#pragma once

#include <optional>

#include "backends/cpu/simd/frame.h"
#include "backends/kernel/visible_keys.h"

namespace gemcut::cpu {

class RowMask {
 public:
  RowMask(Val position, std::optional<Val> until, int64_t window)
      : keys_(kernel::VisibleKeys::Of(position, until, window)), windowed_(window != 0) {}

  Val first() const { return keys_.first; }
  Val end() const { return keys_.end(); }

  // A vector that says whether the row sees each of the 16 keys from `first_key`.
  Val Among(Val first_key) const;

  // For the page that starts at `first_key`: whether the row sees any of its slots, and which range of them.
  Val AnyInPage(Val first_key) const { return FirstSlot(first_key) < EndSlot(first_key); }
  Val FirstSlot(Val first_key) const { return Max(first() - first_key, 0); }
  Val EndSlot(Val first_key) const { return Min(end() - first_key, kPageTokens); }

 private:
  kernel::VisibleKeys keys_;
  bool windowed_;
};

// The mask and the pages of one row of an attention op.
class RowOfKeys {
 public:
  RowOfKeys(const Frame& frame, ir::AttentionOpInterface op, Val row);

  const RowMask& visible() const { return visible_; }
  Val sequence() const { return sequence_; }
  Val Page(Val first_key) const { return frame_.Page(cache_, sequence_, first_key); }

 private:
  const Frame& frame_;
  mlir::Value cache_;
  RowMask visible_;
  Val sequence_;
};

}  // namespace gemcut::cpu
