// The layer that the name of a tensor or a module belongs to.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace gemcut::ir {

// The first number in a name such as "layers.3.mlp".
inline std::optional<int64_t> LayerIn(const std::string& name) {
  for (const absl::string_view part : absl::StrSplit(name, '.')) {
    if (int64_t layer = 0; absl::SimpleAtoi(part, &layer)) return layer;
  }
  return std::nullopt;
}

}  // namespace gemcut::ir
