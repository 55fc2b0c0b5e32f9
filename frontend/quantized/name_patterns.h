// Regular expressions from a config, which pick out modules by name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/settings.h"

struct pcre2_real_code_8;

namespace gemcut {

class NamePatterns {
 public:
  // `key` is where `source` has them.
  static absl::StatusOr<NamePatterns> Compile(const Settings& source, std::string key,
                                              const std::vector<std::string>& patterns);

  // The index of the pattern that is found earliest in the name, and of several the first. All calls share one
  // allowance of work, and fail once it is spent.
  absl::StatusOr<std::optional<size_t>> Find(std::string_view name);

 private:
  std::filesystem::path path_;
  std::string key_;
  std::vector<std::shared_ptr<pcre2_real_code_8>> patterns_;
  int64_t steps_ = 0;
};

}  // namespace gemcut
