// JSON numbers in a grammar.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/text/grammar/grammar.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::grammar {

struct Bound {
  OrderedJson number;
  bool is_upper, is_exclusive;
};

// An integer has up to 18 digits. A bounded number has up to 12 more after its point, and no exponent.
NodeId NumberWithin(Grammar& grammar, bool is_integer, const std::vector<Bound>& bounds);

// The same for the multiples of `step`, or nothing if that is not positive, is too large, or has more than 12 decimals.
// `spend` is called with the work done, and may throw to abort.
std::optional<NodeId> MultiplesWithin(Grammar& grammar, bool is_integer, const OrderedJson& step,
                                      const std::vector<Bound>& bounds, absl::FunctionRef<void(size_t)> spend);

}  // namespace gemcut::grammar
