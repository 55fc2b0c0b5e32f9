// What a dispatch has written, as numbers, and whether two candidates wrote the same.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace gemcut {

struct Output {
  std::vector<float> values;  // [rows][width]
  int64_t width = 1;
  bool is_exact = false;  // Set for indices, which must match exactly.
};

// Decodes a GPU's buffer. `type` is a binding's: f32, q8, i8 or i32, with no axis of keys.
Output ReadOutput(std::string_view type, const std::byte* buffer, int64_t rows);

// Sorts candidates into groups whose outputs are the same within rounding.
class OutputGroups {
 public:
  static constexpr int kNotFinite = -1;

  // Returns the number of the candidate's group, from 0, or kNotFinite.
  int Add(std::vector<Output> outputs);

 private:
  std::vector<std::vector<Output>> firsts_;
};

}  // namespace gemcut
