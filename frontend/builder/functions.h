// Functions of each element, beyond the activations in builder.h.
#pragma once

#include "frontend/builder/builder.h"

namespace gemcut {

Tensor Tanh(Tensor x);
Tensor Sqrt(Tensor x);

}  // namespace gemcut
