#include "tests/support/patterns.h"

#include <regex>

namespace gemcut {

testing::Matcher<std::string> MatchesPattern(const std::string& pattern) {
  return testing::Truly(
      [regex = std::regex(pattern)](const std::string& text) { return std::regex_match(text, regex); });
}

}  // namespace gemcut
