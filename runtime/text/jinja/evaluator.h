// Runs a parsed template.
#pragma once

#include "runtime/text/jinja/syntax.h"
#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

// The template's own text is trusted. Throws Error, and needs a Budget.
Text Render(const Template& parsed, const Dict& variables);

}  // namespace gemcut::jinja
