// Python's string operations. Every byte of a result keeps the origin of the byte that it came from.
#pragma once

#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

enum class Ends { kLeft, kRight, kBoth };

// Strips white space unless `characters` is given.
Text Strip(const Text& text, const Value& characters = {}, Ends ends = Ends::kBoth);

// Splits at runs of white space unless `separator` is given. A negative count is no limit, here and below.
List Split(const Text& text, const Value& separator, int64_t max_splits);
List SplitFromRight(const Text& text, const Value& separator, int64_t max_splits);
List SplitLines(const Text& text, bool keep_ends);

Text Replace(const Text& text, const Text& from, const Text& to, int64_t max_count);
Text Join(const Text& separator, const List& texts);
Text Repeat(const Text& text, int64_t count);

Text Lower(const Text& text);
Text Upper(const Text& text);
Text Capitalize(const Text& text);
// Python's str.title, where a word is a run of cased letters.
Text Title(const Text& text);
// Jinja's `title` filter, where a word follows white space, a hyphen or an opening bracket.
Text TitleWords(const Text& text);

// Python's two kinds of format string, without widths or precisions.
Text FormatPercent(const Text& pattern, const List& values);         // `pattern % values`, with %s, %r, %d and %%.
Text FormatBraces(const Text& pattern, const Arguments& arguments);  // `pattern.format(...)`, with {}, {0} and {name}.

}  // namespace gemcut::jinja
