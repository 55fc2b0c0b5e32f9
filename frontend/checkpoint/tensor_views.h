// Tensors that are made of a checkpoint's own, for a model whose graph wants them in another shape.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// Null unless the checkpoint has this tensor in this shape. The graph reports any other, when it asks for it.
StoredTensor* FindShaped(Checkpoint& checkpoint, std::string_view key, const std::vector<int64_t>& shape);

// All of a small tensor.
std::vector<float> ValuesOf(const StoredTensor& tensor);

// An f32 tensor that stands for `source`, and whose rows are computed each time that they are read.
using RowFunction = std::function<void(int64_t row, std::span<float> values)>;
StoredTensor Computed(const StoredTensor& source, std::vector<int64_t> shape, RowFunction compute);

StoredTensor Dequantized(const StoredTensor& tensor);

// The same elements in another shape. Each new row must be a whole number of the old ones.
StoredTensor JoinedRows(const StoredTensor& tensor, std::vector<int64_t> shape);

// Takes the elements as [rows, a, b], and gives [rows, b * a] with those two axes swapped.
StoredTensor SwappedInnerAxes(const StoredTensor& tensor, int64_t rows, int64_t a, int64_t b);

// Appends zeros to each axis of a float vector or matrix.
StoredTensor Padded(const StoredTensor& tensor, std::vector<int64_t> shape);

}  // namespace gemcut
