// Handles schemas with too many or too few wrapper objects. JSON Schema ignores unknown keys, so either mistake would
// silently allow any value.
#pragma once

#include "runtime/text/grammar/schema_reader.h"

namespace gemcut::grammar {

// Strips the wrappers that APIs put around a schema, such as {"name": ..., "schema": ...}, and appends their keys to
// `path`.
const OrderedJson& Unwrapped(const OrderedJson& given, std::string* path = nullptr);
const OrderedJson& Unwrapped(OrderedJson&& given, std::string* path = nullptr) = delete;

// Throws a SchemaError if `schema` has members that are not keywords but were clearly meant as constraints.
void CheckNothingIsStray(const OrderedJson& schema, bool is_root);

}  // namespace gemcut::grammar
