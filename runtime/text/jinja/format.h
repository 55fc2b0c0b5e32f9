// Python's two ways of filling in a string, without widths or precisions.
#pragma once

#include "runtime/text/jinja/builtins.h"

namespace gemcut::jinja {

// `pattern % values`, with %s, %r, %d and %%.
Text FormatPercent(const Text& pattern, const List& values);

// `pattern.format(...)`, with {}, {0} and {name}.
Text FormatBraces(const Text& pattern, const Arguments& arguments);

}  // namespace gemcut::jinja
