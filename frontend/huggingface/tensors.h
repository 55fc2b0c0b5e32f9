// The tensors of a Hugging Face folder, without their wrappers' prefixes or older spellings.
#pragma once

#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// Fills checkpoint.tensors from the records of all shards, leaving out those that are not the text model's.
absl::Status AddHfTensors(const std::vector<TensorRecord>& records, Checkpoint& checkpoint);

// The key in Checkpoint::tensors for a tensor of this name, if the family has one.
std::optional<std::string> HfTensorKey(std::string_view source_name, const Family& family);

// False for the tensors of vision and audio towers and of other heads, which AddHfTensors skips.
bool IsInTextModel(std::string_view source_name, const Family& family);

// The length of the rows of a module's matrix, going by the config. 0 for a module that it does not imply.
int64_t InputsOfModule(std::string_view source_module, const Checkpoint& checkpoint);

}  // namespace gemcut
