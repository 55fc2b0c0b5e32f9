// Stacks of FP8 experts, as transformers saves them.
#pragma once

#include <filesystem>
#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// Whether this is such a stack, as "experts.down_proj", or its scales, as "experts.down_proj_scale_inv".
bool IsFp8Stack(const TensorRecord& record);

// Appends each expert's part as a tensor of its own module: "experts.3.down_proj.weight_scale_inv".
absl::Status SplitFp8Stack(const std::filesystem::path& folder, const TensorRecord& stack, int64_t experts,
                           std::vector<TensorRecord>& records);

}  // namespace gemcut
