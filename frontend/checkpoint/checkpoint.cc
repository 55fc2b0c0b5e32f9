#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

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

}  // namespace gemcut
