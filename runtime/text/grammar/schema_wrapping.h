// Schemas that are wrapped too often, or too seldom. JSON Schema ignores what it does not know, and so would take
// either as allowing anything.
#pragma once

#include "runtime/text/grammar/schema_reader.h"

namespace gemcut::grammar {

// The schema inside any of the objects that APIs put around one, such as {"name": ..., "schema": ...}. Their names
// are added to `path`.
const OrderedJson& Unwrapped(const OrderedJson& given, std::string* path = nullptr);
const OrderedJson& Unwrapped(OrderedJson&& given, std::string* path = nullptr) = delete;

// Throws a SchemaError if members of `schema` that are no keywords were surely meant to constrain it.
void CheckNothingIsStray(const OrderedJson& schema, bool is_root);

}  // namespace gemcut::grammar
