#include "ir/encodings/block_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <optional>

namespace gemcut {
namespace {

// The bits in which one byte of two blocks differs.
unsigned FlippedBits(const Block& a, const Block& b, int byte) {
  return reinterpret_cast<const uint8_t*>(&a)[byte] ^ reinterpret_cast<const uint8_t*>(&b)[byte];
}

// Blocks are compared by their bytes, so their padding is cleared too.
void ReadOverZeros(const Encoding& encoding, const std::byte* stored, Block& block) {
  std::memset(&block, 0, sizeof block);
  encoding.read(stored, block);
}

}  // namespace

const BlockWriter& BlockWriter::For(const Encoding& encoding) {
  static std::vector<std::pair<std::once_flag, std::optional<BlockWriter>>> writers(AllEncodings().size());
  auto& [once, writer] = writers[&encoding - AllEncodings().data()];
  std::call_once(once, [&] { writer.emplace(encoding); });
  return *writer;
}

BlockWriter::BlockWriter(const Encoding& encoding) : block_bytes_(encoding.block_bytes) {
  constexpr int kFieldBytes = offsetof(Block, codes) + kMaxBlockSize;
  std::vector<std::byte> stored(encoding.block_bytes);
  ReadOverZeros(encoding, stored.data(), of_zeros_);
  for (int bit = 0; bit < 8 * encoding.block_bytes; ++bit) {
    stored[bit / 8] = std::byte{1} << bit % 8;
    Block block;
    ReadOverZeros(encoding, stored.data(), block);
    stored[bit / 8] = {};
    int byte = 0;
    while (byte < kFieldBytes && FlippedBits(block, of_zeros_, byte) == 0) ++byte;
    if (byte == kFieldBytes) continue;
    // Any higher bits only extend a sign.
    const int place = 8 * byte + std::countr_zero(FlippedBits(block, of_zeros_, byte));
    const auto follows = [&](const Run& run) {
      return run.stored_bit + run.bits == bit && run.field_bit + run.bits == place;
    };
    if (bit % 8 != 0 && place % 8 != 0 && !runs_.empty() && follows(runs_.back())) {
      ++runs_.back().bits;
    } else {
      runs_.push_back({bit, place, 1});
    }
  }
}

void BlockWriter::Write(const Block& block, std::byte* stored) const {
  std::fill_n(stored, block_bytes_, std::byte{0});
  for (const auto [to, from, bits] : runs_) {
    const unsigned field = FlippedBits(block, of_zeros_, from >> 3) >> (from & 7) & ((1U << bits) - 1);
    stored[to >> 3] |= static_cast<std::byte>(field << (to & 7));
  }
}

}  // namespace gemcut
