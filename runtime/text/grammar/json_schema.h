// Turns a JSON Schema into a grammar of values that satisfy it. docs/structured-output.md says which of them.
#pragma once

#include "runtime/text/grammar/notation.h"

namespace gemcut::grammar {

// Adds the grammar of the schema's values, and returns its first node. A keyword that cannot be enforced is refused by
// name and path.
absl::StatusOr<NodeId> AddSchema(Notation& notation, const OrderedJson& schema);

// Adds the texts of the strings that a valid `schema` allows, with no quotes or escapes.
absl::StatusOr<NodeId> AddBareString(Grammar& grammar, const OrderedJson& schema);

// Does as AddSchema for a non-strict tool's parameters, but drops the keywords that cannot be enforced. If the schema
// is still too large, only the members' names are kept.
absl::StatusOr<NodeId> AddLooseParameters(Notation& notation, OrderedJson parameters);

}  // namespace gemcut::grammar
