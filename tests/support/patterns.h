// GoogleTest's own regular expressions lack classes and groups on Windows.
#pragma once

#include <gmock/gmock.h>

#include <string>

namespace gemcut {

// Matches a whole text against an ECMAScript pattern.
testing::Matcher<std::string> MatchesPattern(const std::string& pattern);

}  // namespace gemcut
