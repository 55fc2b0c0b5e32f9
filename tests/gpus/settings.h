// $TEST_GPU has a test GPU's settings, as words: see docs/test-platforms.md.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>

namespace gemcut {

// The number after "name=" in the settings, or 1 for the name alone. The last counts.
inline std::optional<uint64_t> Setting(std::string_view name) {
  const char* settings = std::getenv("TEST_GPU");
  std::istringstream words(settings == nullptr ? "" : settings);
  std::optional<uint64_t> value;
  for (std::string word; words >> word;) {
    if (word == name) value = 1;
    if (word.starts_with(std::string(name) + "=")) value = std::stoull(word.substr(name.size() + 1));
  }
  return value;
}

inline bool IsPast(std::string_view setting, uint64_t count) { return count > Setting(setting).value_or(UINT64_MAX); }

}  // namespace gemcut
