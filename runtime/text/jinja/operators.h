// Arithmetic and comparison, by Python's rules, except that integers have 64 bits.
#pragma once

#include <string_view>

#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

// Any binary operator that evaluates both sides, such as "+", "<=" or "not in".
Value Operate(std::string_view symbol, const Value& left, const Value& right);

Value Negate(const Value& value);
bool Less(const Value& left, const Value& right);
// Equal keys keep their order.
Dict SortedByKey(const Dict& entries, bool reverse = false);
// Rounds a number towards zero.
int64_t Truncate(const Value& number);

}  // namespace gemcut::jinja
