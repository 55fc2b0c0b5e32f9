// Builds each layer's gate, up and down stacks of experts, from whichever form a file holds them in.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// Tensors that hold one expert each: by the key of their stack, then by the expert's number.
using ExpertPieces = std::map<std::string, std::multimap<int64_t, StoredTensor>>;

// Adds the stacks of `pieces`, and splits each fused gate_up_proj in two. Scales and steps go with their weights.
absl::Status StackExperts(const ExpertPieces& pieces, Checkpoint& checkpoint);

}  // namespace gemcut
