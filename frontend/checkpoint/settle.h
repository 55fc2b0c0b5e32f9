// What remains to do once a file's tensors have their keys, in either format.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/family.h"

namespace gemcut {

// Sets vocab_size and tied_head: a head that is stored is used, whatever the config says of tying. Cuts BERT's tables
// to the rows in use and an assistant's first linear in two, and checks that Qwen2 has its biases.
absl::Status SettleTensors(const Family& family, bool may_tie, Checkpoint& checkpoint);

}  // namespace gemcut
