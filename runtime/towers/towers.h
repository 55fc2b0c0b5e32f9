// What turns a model's media into soft tokens.
#pragma once

#include <vector>

#include "runtime/media/medium.h"

namespace gemcut {

// Rows that stand in for the embeddings of a medium's placeholders.
struct SoftTokens {
  int64_t width = 0;
  int32_t pad_id = 0;              // The token that each of them counts as.
  std::vector<float> values = {};  // [tokens][width].
};

class Towers {
 public:
  virtual ~Towers() = default;

  // One call at a time, which may run beside the text model. It stops soon after CheckInterrupt() would.
  virtual absl::StatusOr<SoftTokens> Encode(const Medium& medium) = 0;
};

}  // namespace gemcut
