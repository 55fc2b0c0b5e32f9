// The names of the tensors in Mistral's own layout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// The name in the file, by the name in transformers.
using MistralNames = std::map<std::string, std::string>;

// Gives the text model's records the names that transformers has for them.
MistralNames RenameMistralRecords(std::vector<TensorRecord>& records);

// Once the records are the checkpoint's tensors, this restores their source names for errors and dumps. It also sets
// RoPE to rotate adjacent pairs, which is the order of Mistral's queries and keys.
void FinishMistralTensors(const MistralNames& names, Checkpoint& checkpoint);

}  // namespace gemcut
