// Fits a LoRA adapter to a model, and gives a checkpoint the tensors through which its linears are adapted.
#pragma once

#include "frontend/adapters/adapter_file.h"
#include "frontend/checkpoint/family.h"
#include "runtime/artifact/adapter.h"

namespace gemcut {

// How a model orders the rows of its queries and keys.
struct RotaryOrder {
  int64_t head_size;
  bool adjacent_pairs;
};

// Gives the matrices the family's names and the model's order of rows. Their shapes are checked where they are used.
absl::StatusOr<Adapter> FitAdapter(const AdapterFile& file, const Family& family, RotaryOrder order);

// Adds the adapter at `path` as stacks of one, which the artifact stores.
absl::Status AttachAdapter(const std::filesystem::path& path, Checkpoint& checkpoint);

// Adds stacks of kAdapterSlots zero matrices, which the runtime fills in, for each linear that can be adapted.
void AddAdapterSlots(int64_t rank, Checkpoint& checkpoint);

}  // namespace gemcut
