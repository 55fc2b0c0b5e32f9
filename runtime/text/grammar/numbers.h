// JSON numbers in a grammar.
#pragma once

#include <optional>
#include <vector>

#include "runtime/text/grammar/grammar.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::grammar {

struct Bound {
  OrderedJson number;
  bool is_upper, is_exclusive;
};

// An integer has up to 18 digits. A bounded number has up to 12 more after its point, and no exponent.
NodeId NumberWithin(Grammar& grammar, bool is_integer, const std::vector<Bound>& bounds);

}  // namespace gemcut::grammar
