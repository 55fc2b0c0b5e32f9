// Mobile QAT's rules for how many bits each module's weights have.
#pragma once

#include <string_view>
#include <vector>

#include "frontend/quantized/name_patterns.h"

namespace gemcut {

class WidthRules {
 public:
  static absl::StatusOr<WidthRules> Read(const Settings& quantization_config);

  // Uses the rule that matches earliest in the name, or else the default.
  absl::StatusOr<int> BitsOf(std::string_view module);

 private:
  NamePatterns patterns_;
  std::vector<int> bits_;
  int default_bits_ = 0;
};

}  // namespace gemcut
