// Turns a JSON Schema into a grammar of values that satisfy it. docs/structured-output.md says which of them.
#pragma once

#include "runtime/text/grammar/notation.h"

namespace gemcut::grammar {

// Gives a body. A keyword that cannot be enforced is refused by name and path.
absl::StatusOr<NodeId> AddSchema(Notation& notation, const OrderedJson& schema);

// The same for the parameters of a tool that is not strict, less each keyword that cannot be enforced. Of parameters
// that are too large even so, only the members' names are kept.
absl::StatusOr<NodeId> AddLooseParameters(Notation& notation, OrderedJson parameters);

}  // namespace gemcut::grammar
