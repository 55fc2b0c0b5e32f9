// What the model is given to write its own calibration text from.
#pragma once

#include <span>
#include <string_view>

namespace gemcut::quantize {

struct Opening {
  bool is_request;  // To be sent as a user's message, if the model has a chat template. Any other is continued.
  std::string_view text;
};

// Neighbours differ in kind and language, so any stretch of them is varied.
std::span<const Opening> Openings();

}  // namespace gemcut::quantize
