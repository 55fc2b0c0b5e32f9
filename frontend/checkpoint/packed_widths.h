// Mobile QAT's rules for how many bits each module's weights have.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/settings.h"

struct pcre2_real_code_8;

namespace gemcut {

class WidthRules {
 public:
  static absl::StatusOr<WidthRules> Read(const Settings& quantization_config);

  // Of the patterns found in the name, that which starts first decides, and then that which is listed first. All calls
  // share one allowance of work, and fail once it is spent.
  absl::StatusOr<int> BitsOf(std::string_view module);

 private:
  struct Rule {
    std::shared_ptr<pcre2_real_code_8> pattern;
    int bits;
  };

  std::filesystem::path path_;
  std::vector<Rule> rules_;
  int default_bits_ = 0;
  int64_t steps_ = 0;
};

}  // namespace gemcut
