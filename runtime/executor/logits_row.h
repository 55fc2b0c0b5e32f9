// The logits that follow one token.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace gemcut {

// Holds either the logits of the whole vocabulary, or a GPU's top-k list, whose logits are known to be finite.
struct LogitsRow {
  std::span<float> values;
  std::span<const int32_t> ids = {};  // The tokens of a top-k list, in ascending order.

  bool is_whole() const { return ids.empty(); }

  // Null if the token is not here.
  float* Find(int32_t id) const {
    if (is_whole()) return id >= 0 && id < std::ssize(values) ? &values[id] : nullptr;
    const auto found = std::ranges::lower_bound(ids, id);
    return found != ids.end() && *found == id ? &values[found - ids.begin()] : nullptr;
  }
};

}  // namespace gemcut
