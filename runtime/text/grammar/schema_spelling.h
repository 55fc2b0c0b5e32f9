// Detects keywords that are misspelt or from another schema language, which JSON Schema would ignore.
#pragma once

#include <string_view>

namespace gemcut::grammar {

// Whether `name` is a synonym of `keyword`, or differs only in case, separators or a typo.
bool IsMeantAs(std::string_view name, std::string_view keyword);

}  // namespace gemcut::grammar
