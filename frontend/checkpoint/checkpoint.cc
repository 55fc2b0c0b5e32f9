#include "frontend/checkpoint/checkpoint.h"

#include <algorithm>

namespace gemcut {
namespace {

void CopyRow(const StoredTensor& tensor, int64_t row, std::byte* stored) {
  if (tensor.assemble) return tensor.assemble(row, stored);
  std::ranges::copy(tensor.bytes.subspan(row * tensor.RowBytes(), tensor.RowBytes()), stored);
}

void CopyColumns(const StoredTensor& tensor, int64_t row, int64_t first, int64_t count, std::byte* stored) {
  std::vector<std::byte> buffer;
  const Encoding& encoding = *tensor.encoding;
  std::ranges::copy(tensor.Rows(row, 1, buffer).subspan(encoding.RowBytes(first), encoding.RowBytes(count)), stored);
}

StoredTensor EmptyLike(const StoredTensor& like, std::vector<int64_t> shape) {
  return {.source_name = like.source_name, .shape = std::move(shape), .encoding = like.encoding};
}

}  // namespace

int64_t StoredTensor::RowCount() const {
  int64_t rows = 1;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) rows *= shape[axis];
  return rows;
}

Bytes StoredTensor::Rows(int64_t first, int64_t count, std::vector<std::byte>& buffer) const {
  if (!assemble) return bytes.subspan(first * RowBytes(), count * RowBytes());
  buffer.resize(count * RowBytes());
  for (int64_t i = 0; i < count; ++i) assemble(first + i, buffer.data() + i * RowBytes());
  return buffer;
}

StoredTensor Slice(const StoredTensor& whole, size_t axis, int64_t first, int64_t count) {
  StoredTensor part = EmptyLike(whole, whole.shape);
  part.shape[axis] = count;
  if (axis == 0 && !whole.assemble) {
    const size_t entry_bytes = whole.bytes.size() / whole.shape[0];
    part.bytes = whole.bytes.subspan(first * entry_bytes, count * entry_bytes);
  } else if (axis + 1 == whole.shape.size()) {
    part.assemble = [=](int64_t row, std::byte* stored) { CopyColumns(whole, row, first, count, stored); };
  } else {
    int64_t entry_rows = 1;
    for (size_t inner = axis + 1; inner + 1 < whole.shape.size(); ++inner) entry_rows *= whole.shape[inner];
    part.assemble = [=](int64_t row, std::byte* stored) {
      const int64_t outer = row / (count * entry_rows);
      CopyRow(whole, (outer * whole.shape[axis] + first) * entry_rows + row % (count * entry_rows), stored);
    };
  }
  return part;
}

StoredTensor Stack(std::vector<StoredTensor> pieces) {
  StoredTensor stack = EmptyLike(pieces[0], pieces[0].shape);
  stack.shape.insert(stack.shape.begin(), std::ssize(pieces));
  const int64_t rows_each = pieces[0].RowCount();
  const auto shared = std::make_shared<const std::vector<StoredTensor>>(std::move(pieces));
  stack.assemble = [=](int64_t row, std::byte* stored) {
    CopyRow((*shared)[row / rows_each], row % rows_each, stored);
  };
  return stack;
}

StoredTensor AsColumn(const StoredTensor& vector) {
  StoredTensor column = EmptyLike(vector, {vector.shape[0], 1});
  column.assemble = [=](int64_t row, std::byte* stored) { CopyColumns(vector, 0, row, 1, stored); };
  return column;
}

}  // namespace gemcut
