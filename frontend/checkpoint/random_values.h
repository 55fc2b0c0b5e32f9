// Replaces a checkpoint's weights with numbers that keep a model's activations of ordinary size.
#pragma once

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// Returns a tensor that no file holds, which reads as zeros.
StoredTensor AbsentTensor(std::string source_name, std::vector<int64_t> shape, const Encoding& encoding);

// Keeps each tensor's shape and encoding.
void Randomize(Checkpoint& checkpoint);

}  // namespace gemcut
