// Tensors made of other tensors' rows, with no copy of their bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// `count` entries of `axis`, from `first` on. The last axis can be cut only between blocks.
StoredTensor Slice(const StoredTensor& whole, size_t axis, int64_t first, int64_t count);

// Joins tensors of one shape and encoding along a new first axis.
StoredTensor Stack(std::vector<StoredTensor> pieces);

// A float vector of N numbers as a matrix [N, 1].
StoredTensor AsColumn(const StoredTensor& vector);

}  // namespace gemcut
