// The rows of one step, which may come from many sequences.
#pragma once

#include <cstdint>
#include <vector>

namespace gemcut {

// The rows of a sequence are consecutive positions, in order, that follow what its cache holds.
struct Batch {
  std::vector<int32_t> tokens, positions, sequences;
  std::vector<int32_t> wanted;  // The rows whose logits are needed.
  // For `draft`, whose rows add nothing to the cache: see schema::Input.
  std::vector<float> states = {};
  std::vector<int32_t> rotary_positions = {};
  int32_t top_k = 0;  // As in ExtendOptions.
};

}  // namespace gemcut
