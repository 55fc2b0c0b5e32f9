#include "frontend/checkpoint/tensor_views.h"

#include <algorithm>

namespace gemcut {
namespace {

int64_t ColumnsOf(const StoredTensor& tensor) { return tensor.shape.empty() ? 1 : tensor.shape.back(); }

std::vector<float> DecodedRows(const StoredTensor& tensor, int64_t first, int64_t count) {
  std::vector<std::byte> buffer;
  std::vector<float> values(count * ColumnsOf(tensor));
  Decode(*tensor.encoding, tensor.Rows(first, count, buffer), values);
  return values;
}

}  // namespace

StoredTensor* FindShaped(Checkpoint& checkpoint, std::string_view key, const std::vector<int64_t>& shape) {
  const auto found = checkpoint.tensors.find(key);
  return found != checkpoint.tensors.end() && found->second.shape == shape ? &found->second : nullptr;
}

std::vector<float> ValuesOf(const StoredTensor& tensor) { return DecodedRows(tensor, 0, tensor.RowCount()); }

StoredTensor Computed(const StoredTensor& source, std::vector<int64_t> shape, RowFunction compute) {
  StoredTensor made = {.source_name = source.source_name, .shape = std::move(shape), .encoding = FindEncoding("f32")};
  made.assemble = [columns = ColumnsOf(made), compute = std::move(compute)](int64_t row, std::byte* stored) {
    std::vector<float> values(columns);
    compute(row, values);
    std::ranges::copy(std::as_bytes(std::span(values)), stored);
  };
  return made;
}

StoredTensor Dequantized(const StoredTensor& tensor) {
  return Computed(tensor, tensor.shape, [=](int64_t row, std::span<float> values) {
    std::ranges::copy(DecodedRows(tensor, row, 1), values.begin());
  });
}

StoredTensor JoinedRows(const StoredTensor& tensor, std::vector<int64_t> shape) {
  StoredTensor joined = tensor;
  joined.shape = std::move(shape);
  if (!tensor.assemble) return joined;
  joined.assemble = [tensor, count = ColumnsOf(joined) / ColumnsOf(tensor)](int64_t row, std::byte* stored) {
    for (int64_t i = 0; i < count; ++i) tensor.assemble(row * count + i, stored + i * tensor.RowBytes());
  };
  return joined;
}

StoredTensor SwappedInnerAxes(const StoredTensor& tensor, int64_t rows, int64_t a, int64_t b) {
  const int64_t count = a * b / ColumnsOf(tensor);
  return Computed(tensor, {rows, b * a}, [=](int64_t row, std::span<float> values) {
    const std::vector<float> old = DecodedRows(tensor, row * count, count);
    for (int64_t i = 0; i < a * b; ++i) values[i % b * a + i / b] = old[i];
  });
}

StoredTensor Padded(const StoredTensor& tensor, std::vector<int64_t> shape) {
  StoredTensor padded = {.source_name = tensor.source_name, .shape = std::move(shape), .encoding = tensor.encoding};
  padded.assemble = [tensor, size = padded.RowBytes()](int64_t row, std::byte* stored) {
    std::fill_n(stored, size, std::byte{0});
    std::vector<std::byte> buffer;
    if (row < tensor.RowCount()) std::ranges::copy(tensor.Rows(row, 1, buffer), stored);
  };
  return padded;
}

}  // namespace gemcut
