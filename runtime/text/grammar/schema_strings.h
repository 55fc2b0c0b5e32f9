// The strings that a JSON Schema's patterns, format and lengths allow.
#pragma once

#include "runtime/text/grammar/notation.h"
#include "runtime/text/grammar/schema_reader.h"

namespace gemcut::grammar {

// Returns a body, or throws a SchemaError.
NodeId StringOf(Notation& notation, SchemaReader& reader, const FlatSchema& flat);

}  // namespace gemcut::grammar
