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
  // `source` and `key` locate the patterns, for errors.
  static absl::StatusOr<NamePatterns> Compile(const Settings& source, std::string key,
                                              const std::vector<std::string>& patterns);

  // Returns the index of the pattern that matches earliest in the name, and the lowest in a tie. All calls share one
  // budget of work, and fail once it is spent.
  absl::StatusOr<std::optional<size_t>> Find(std::string_view name);

 private:
  std::filesystem::path path_;
  std::string key_;
  std::vector<std::shared_ptr<pcre2_real_code_8>> patterns_;
  int64_t steps_ = 0;
};

}  // namespace gemcut
