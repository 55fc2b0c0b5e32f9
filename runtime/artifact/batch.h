// The inputs that a caller gives an entry point for one step.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace gemcut {

// The rows may come from many sequences. Those of one sequence have consecutive positions, in order, and follow what
// its caches hold.
struct Batch {
  using Values = std::variant<std::vector<int32_t>, std::vector<float>>;

  // These are the inputs of the same names. Every step needs positions and sequences, which decide its KV pages.
  std::vector<int32_t> tokens, positions, sequences;
  std::vector<int32_t> wanted;  // The indices of the rows whose outputs are needed.

  std::map<std::string, Values, std::less<>> inputs = {};  // Any other inputs, by name, as [rows][width].
  int32_t top_k = 0;  // If not 0, the caller needs only this many of each row's highest logits.

  int64_t rows() const { return std::ssize(positions); }
};

}  // namespace gemcut
