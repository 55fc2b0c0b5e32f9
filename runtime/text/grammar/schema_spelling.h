// Keywords that are misspelt, or are another schema language's. JSON Schema would take them for annotations.
#pragma once

#include <string_view>

namespace gemcut::grammar {

// Whether `name` is `keyword` but for its case, its separators or a slip of the keyboard, or is another word for it.
bool IsMeantAs(std::string_view name, std::string_view keyword);

}  // namespace gemcut::grammar
