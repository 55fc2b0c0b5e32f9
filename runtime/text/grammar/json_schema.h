// Turns a JSON Schema into a grammar of values that satisfy it. docs/structured-output.md says which of them.
#pragma once

#include "runtime/text/grammar/notation.h"

namespace gemcut::grammar {

// Gives a body. A keyword that cannot be enforced is refused by name and path.
absl::StatusOr<NodeId> AddSchema(Notation& notation, const OrderedJson& schema);

}  // namespace gemcut::grammar
