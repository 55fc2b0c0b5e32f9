// Attribute access, indexing, slicing and iteration.
#pragma once

#include <string_view>

#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

// `value.name` prefers a method to a key, and `value[key]` a key to a method. What is missing is undefined.
Value GetAttribute(const Value& value, std::string_view name);
Value GetItem(const Value& value, const Value& key);

// `value[start:stop:step]`, where a bound may be none.
Value Slice(const Value& value, const Value& start, const Value& stop, const Value& step);

// What a for loop visits, as a value with items: a string's characters, a dict's keys, or nothing if undefined.
Value Iterate(const Value& value);

size_t Length(const Value& value);

// A dict's (key, value) tuples.
List Pairs(const Dict& dict);

}  // namespace gemcut::jinja
