#include "frontend/quantized/words.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

namespace gemcut {
namespace {

constexpr int64_t kStripColumns = 16;  // One cache line of each row.

template <int Bits>
void UnpackEights(const std::byte* stream, std::span<uint8_t> codes) {
  for (size_t first = 0; first < codes.size(); first += 8, stream += Bits) {
    uint64_t packed = 0;
    std::memcpy(&packed, stream, Bits);
    uint64_t spread = 0;
    for (int i = 0; i < 8; ++i) spread |= (packed >> i * Bits & ((1 << Bits) - 1)) << 8 * i;
    std::memcpy(&codes[first], &spread, sizeof spread);
  }
}

uint64_t NewMatrixId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

void UnpackCodes(const std::byte* stream, int bits, std::span<uint8_t> codes) {
  constexpr std::array kByBits = {UnpackEights<1>, UnpackEights<2>, UnpackEights<3>, UnpackEights<4>,
                                  UnpackEights<5>, UnpackEights<6>, UnpackEights<7>, UnpackEights<8>};
  kByBits.at(bits - 1)(stream, codes);
}

int CodeAt(const std::byte* stream, int bits, int64_t index) {
  const int64_t bit = index * bits;
  int window = std::to_integer<int>(stream[bit / 8]);
  if (bit % 8 + bits > 8) window |= std::to_integer<int>(stream[bit / 8 + 1]) << 8;
  return window >> bit % 8 & ((1 << bits) - 1);
}

WordColumns::WordColumns(const StoredTensor& matrix)
    : bytes_(matrix.bytes), rows_(matrix.shape[0]), columns_(matrix.shape[1]), id_(NewMatrixId()) {}

// Walking down a column misses the cache at every word. A thread reads neighbouring columns in turn, so it transposes
// a strip of them at once.
std::span<const uint32_t> WordColumns::operator[](int64_t column) const {
  thread_local std::pair<uint64_t, int64_t> held;
  thread_local std::vector<uint32_t> strip;
  const int64_t first = column - column % kStripColumns;
  if (held != std::pair(id_, first)) {
    held = {id_, first};
    const int64_t count = std::min(kStripColumns, columns_ - first);
    const int64_t stride = rows_ + kStripColumns;  // A power of two would put all the columns in one set of the cache.
    strip.resize(count * stride);
    uint32_t* const words = strip.data();
    for (int64_t row = 0; row < rows_; ++row) {
      const std::byte* line = &bytes_[(row * columns_ + first) * sizeof(uint32_t)];
      for (int64_t i = 0; i < count; ++i) std::memcpy(words + i * stride + row, line + 4 * i, sizeof(uint32_t));
    }
  }
  return std::span(strip).subspan((column - first) * (rows_ + kStripColumns), rows_);
}

}  // namespace gemcut
