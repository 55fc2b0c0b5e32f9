// A GGUF model's tensors under transformers' names.
#pragma once

#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// Fills checkpoint.tensors, and sets the sizes of the linears that follow pooling, which no key states.
absl::Status AddGgufTensors(const std::vector<StoredTensor>& tensors, Checkpoint& checkpoint);

}  // namespace gemcut
