// Jinja's statements.
#pragma once

#include <string_view>

#include "runtime/text/jinja/syntax.h"

namespace gemcut::jinja {

// Throws Error. Needs no Budget.
Template Parse(std::string_view source);

}  // namespace gemcut::jinja
