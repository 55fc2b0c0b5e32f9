#pragma once

#include "tests/gpus/interpreter/interpreter.h"

namespace gemcut::test_layer {

// The GPU that the settings describe, with its default size of subgroup.
interpreter::Gpu DescribedGpu();

}  // namespace gemcut::test_layer
