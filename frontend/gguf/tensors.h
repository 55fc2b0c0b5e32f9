// A GGUF model's tensors under transformers' names.
#pragma once

#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// Fills checkpoint.tensors, and sets what only the tensors show: the layers without a value projection, and the
// linears that follow pooling.
absl::Status AddGgufTensors(const std::vector<StoredTensor>& tensors, const Family& family, Checkpoint& checkpoint);

}  // namespace gemcut
