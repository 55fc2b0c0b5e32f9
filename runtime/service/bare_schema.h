// Finds the JSON Schema in what a client gave as one. JSON Schema ignores the members that it does not know, so a
// schema wrapped once too often or too seldom would allow anything.
#pragma once

#include "runtime/text/json_text.h"

namespace gemcut::service {

// Takes off wrappers such as {"name": ..., "schema": ...}, and adds their names to `path`.
const OrderedJson& Unwrapped(const OrderedJson& given, std::string& path);

// Refuses a schema, called `path`, that has members where JSON Schema would ignore them.
absl::Status CheckNothingIsMisplaced(const OrderedJson& schema, const std::string& path);

}  // namespace gemcut::service
